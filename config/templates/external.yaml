title: Does the new method beat the baseline?

# What had you seen that bears on these predictions? Pilots, papers, earlier studies.
# It is shown beside every verdict, word for word.
seen: The author has not said.

# Freeze and commit this before the runs start. Afterwards, export a table with a row for each
# run, and record it: switchback record $name --table runs.csv
experiment:
  external: Say what is trained, on which data, and where.
  metric: val_acc                  # the names in your tracker
  goal: max
  test_metric: test_acc

seeds: {from: 0, count: 5}
cells:
  method: [baseline, new]
anchor: {method: baseline}         # test_delta = a cell's test_acc − the baseline's, on the same seed

claims:
  H1:
    says: The new method gains more than 0.2 points on test.
    cells: method == 'new'
    estimate: mean(test_delta)     # one number on each seed
    above: 0.002                   # a hit if its whole 95% interval is above this

promote: H1
