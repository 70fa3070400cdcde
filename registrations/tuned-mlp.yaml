title: How do straight descent and the angle method compare with AdamW and Muon?
question: >
  Four optimizers train a network with two hidden layers of 100 units on MNIST-1D, with 2,000 gradient evaluations a
  fit and no schedule. Each is tuned over six settings, a factor of 3 apart, and its best is run on other seeds.
  Accuracy is on test, for the weights that are best on validation. The target is a validation accuracy of 60%.
  A fit that diverges counts as having accuracy 0. It, or one that never reaches the target, counts as taking 2,000 gradients.
seen: >
  The MNIST-1D paper, where such a network reaches 68% with half this training set, and our readout studies. The claims
  and their thresholds were written before the script had been run.
  The script was then run by hand on seed 999, where AdamW and Muon at a rate of 0.003 reached 71% and 74% on test, and
  angle with h = 0.001 reached 59%. The pilots of traverse-mlp have straight descent at stride 0.01.

experiment:
  function: plugins/mnist1d_mlp.py:run
  code: [plugins/mnist1d_mlp.py]
  metric: val_acc
  goal: max
  test_metric: test_acc
  resources: {memory: 1 GB, time: 5 min}

cells:
  - {optimizer: [adamw, muon], lr: {log: [3e-4, 7.29e-2], points: 6}}
  - {optimizer: straight, stride: {log: [3e-3, 0.729], points: 6}}
  - {optimizer: angle, h: {log: [1e-4, 2.43e-2], points: 6}}
tune: {over: [lr, stride, h], seeds: [80, 81]}
seeds: {from: 82, count: 10}
anchor: {optimizer: adamw}

claims:
  U1:
    says: Tuned straight descent is less accurate than tuned AdamW.
    cells: optimizer in ('straight', 'adamw')
    estimate: >
      the(0 if status == 'diverged' else test_acc, where=optimizer == 'straight')
      - the(0 if status == 'diverged' else test_acc, where=optimizer == 'adamw')
    below: 0
    family: accuracy
  U2:
    says: Tuned straight descent is less accurate than tuned Muon.
    cells: optimizer in ('straight', 'muon')
    estimate: >
      the(0 if status == 'diverged' else test_acc, where=optimizer == 'straight')
      - the(0 if status == 'diverged' else test_acc, where=optimizer == 'muon')
    below: 0
    family: accuracy
  U3:
    says: Tuned angle is less accurate than tuned AdamW.
    cells: optimizer in ('angle', 'adamw')
    estimate: >
      the(0 if status == 'diverged' else test_acc, where=optimizer == 'angle')
      - the(0 if status == 'diverged' else test_acc, where=optimizer == 'adamw')
    below: 0
    family: accuracy
  U4:
    says: Tuned angle is less accurate than tuned Muon.
    cells: optimizer in ('angle', 'muon')
    estimate: >
      the(0 if status == 'diverged' else test_acc, where=optimizer == 'angle')
      - the(0 if status == 'diverged' else test_acc, where=optimizer == 'muon')
    below: 0
    family: accuracy
  U5:
    says: Tuned straight descent needs more gradients than tuned AdamW to reach the target.
    cells: optimizer in ('straight', 'adamw')
    estimate: >
      the(2000 if status == 'diverged' else reach(val_acc >= 0.6, never=2000), where=optimizer == 'straight')
      - the(2000 if status == 'diverged' else reach(val_acc >= 0.6, never=2000), where=optimizer == 'adamw')
    above: 0
    family: speed
  U6:
    says: Tuned straight descent needs more gradients than tuned Muon to reach the target.
    cells: optimizer in ('straight', 'muon')
    estimate: >
      the(2000 if status == 'diverged' else reach(val_acc >= 0.6, never=2000), where=optimizer == 'straight')
      - the(2000 if status == 'diverged' else reach(val_acc >= 0.6, never=2000), where=optimizer == 'muon')
    above: 0
    family: speed
  U7:
    says: Tuned angle needs more gradients than tuned AdamW to reach the target.
    cells: optimizer in ('angle', 'adamw')
    estimate: >
      the(2000 if status == 'diverged' else reach(val_acc >= 0.6, never=2000), where=optimizer == 'angle')
      - the(2000 if status == 'diverged' else reach(val_acc >= 0.6, never=2000), where=optimizer == 'adamw')
    above: 0
    family: speed
  U8:
    says: Tuned angle needs more gradients than tuned Muon to reach the target.
    cells: optimizer in ('angle', 'muon')
    estimate: >
      the(2000 if status == 'diverged' else reach(val_acc >= 0.6, never=2000), where=optimizer == 'angle')
      - the(2000 if status == 'diverged' else reach(val_acc >= 0.6, never=2000), where=optimizer == 'muon')
    above: 0
    family: speed
