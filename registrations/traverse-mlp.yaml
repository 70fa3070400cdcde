title: Does the paper's law hold for a small network?
question: >
  The paper's cells at stride 0.1 and grade 0.1 are run on a network with two hidden layers of 100 units, on MNIST-1D,
  for 2,000 steps. Each is compared with straight descent at the same effective stride, by the test accuracy of the
  weights that are best on validation. A cell that diverges counts as Δ = −1, and one whose anchor alone diverges as +1.
  At the pilot's spread, `switchback power` asks for 24 seeds to give M2 a chance of 80% if the penalty is two points.
seen: >
  The paper and our readout studies. The claims and their thresholds were written before the script had been run.
  The script was then run by hand on seed 999, where AdamW and Muon at a rate of 0.003 reached 71% and 74% on test, and
  angle with h = 0.001 reached 59%. Two pilots followed, to choose the number of seeds; in the first, a fault in the
  script failed every anchor. In the second, the mean Δ on validation was +0.001, −0.004 and −0.028 for the three legs.

experiment:
  function: plugins/mnist1d_mlp.py:run
  code: [plugins/mnist1d_mlp.py]
  metric: val_acc
  goal: max
  test_metric: test_acc
  resources: {memory: 1 GB, time: 5 min}

seeds: {from: 60, count: 24}
cells: {optimizer: traverse, stride: 0.1, grade: 0.1, leg: [4, 16, 64]}
anchor: {optimizer: straight, stride: 0.01, grade: null, leg: null}

claims:
  M1:
    says: Legs of 4 steps tie their anchor, to within one point of accuracy.
    cells: leg == 4
    estimate: the(-1 if status == 'diverged' else 1 if anchor.status == 'diverged' else test_delta)
    above: -0.01
    below: 0.01
  M2:
    says: Legs of 64 steps pay more than one point.
    cells: leg == 64
    estimate: the(-1 if status == 'diverged' else 1 if anchor.status == 'diverged' else test_delta)
    below: -0.01
  M3:
    says: Legs of 64 steps do worse than legs of 16.
    cells: leg >= 16
    estimate: >
      the(0 if status == 'diverged' else test_acc, where=leg == 64)
      - the(0 if status == 'diverged' else test_acc, where=leg == 16)
    below: 0

promote: M1 and M2
