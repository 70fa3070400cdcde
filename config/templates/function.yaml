title: Does momentum beat plain gradient descent?

# What had you seen that bears on these predictions? Pilots, papers, earlier studies.
# It is shown beside every verdict, word for word.
seen: The author has not said.

experiment:
  function: $script:run   # run(settings, seed) returns a dict of results
  metric: val_loss
  goal: min                        # max for an accuracy
  test_metric: test_loss

seeds: {from: 0, count: 5}
cells:                             # a list expands to every combination
  optimizer: [sgd, momentum]
  lr: [0.03, 0.1]

# The anchor of a cell is that cell with these settings put in. delta = its metric − that of its anchor.
anchor: {optimizer: sgd}

claims:
  H1:
    says: At either learning rate, momentum ends with a lower loss on every seed.
    cells: optimizer == 'momentum' # which cells, by their settings
    holds: all(delta < 0)
  H2:
    says: On held-out data, it gains more than 0.05 on average.
    cells: optimizer == 'momentum'
    estimate: mean(test_delta)     # one number on each seed
    below: -0.05                   # a hit if its whole 95% interval is below this

promote: H1 and H2                 # optional: what must hit for a confirmed finding
