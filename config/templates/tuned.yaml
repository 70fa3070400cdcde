title: Does tuned momentum beat tuned gradient descent?

# What had you seen that bears on these predictions? Pilots, papers, earlier studies.
# It is shown beside every verdict, word for word.
seen: The author has not said.

experiment:
  function: $script:run   # run(settings, seed) returns a dict of results
  metric: val_loss                 # tuning chooses by this
  goal: min                        # max for an accuracy
  test_metric: test_loss

cells:
  optimizer: [sgd, momentum]
  lr: {log: [0.01, 10], points: 7}
tune: {over: lr, seeds: [100, 101]}   # every cell runs on these seeds
seeds: {from: 0, count: 10}           # and each optimizer's best on these; see `switchback power $name`
anchor: {optimizer: sgd}              # at its own chosen rate

claims:
  H1:
    says: Momentum lowers the test loss by more than 0.01.
    cells: optimizer == 'momentum'
    estimate: mean(test_delta)     # one number on each seed: momentum − sgd
    below: -0.01                   # a hit if its whole interval is below this; `above` too makes a band
    confidence: 0.95

promote: H1
