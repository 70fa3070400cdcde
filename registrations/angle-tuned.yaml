title: Does the angle method beat tuned baselines?
question: >
  Five optimizers each get five settings of their one scale parameter, a factor of 3 apart, on each feature set.
  Every fit gets 2,928 gradient evaluations: 12 epochs, or 6 for angle, which needs two a step. The best setting on
  seed 50 is run on five other seeds, and compared with angle's on the test split, so a negative Δ favours the
  baseline. A setting that diverges in tuning loses. A chosen baseline that then diverges counts as Δ = +1, and a
  chosen angle as −1.
seen: >
  The record of angle-readout, which has four settings of each method on seed 2, at twice this batch size and training
  length. There the baselines beat angle by 0.06 to 0.13 bits on tanh, and by 0.01 to 0.02 on addressed. Each range here
  is centred on the best setting that its scores suggest.

protocol: {preset: reference, train_chars: 1000000, batch_size: 4096, max_gradients: 2928, patience: 40}
features: [tanh, addressed]

cells:
  - {optimizer: angle, h: {log: [1e-4, 8.1e-3], points: 5}, features: tanh}
  - {optimizer: straight, stride: {log: [0.01, 0.81], points: 5}, features: tanh}
  - {optimizer: sgd, lr: {log: [0.1, 8.1], points: 5}, features: tanh}
  - {optimizer: momentum, lr: {log: [0.03, 2.43], points: 5}, features: tanh}
  - {optimizer: adam, lr: {log: [7e-4, 5.67e-2], points: 5}, features: tanh}
  - {optimizer: angle, h: {log: [2e-5, 1.62e-3], points: 5}, features: addressed}
  - {optimizer: straight, stride: {log: [8e-4, 6.48e-2], points: 5}, features: addressed}
  - {optimizer: sgd, lr: {log: [4e-3, 0.324], points: 5}, features: addressed}
  - {optimizer: momentum, lr: {log: [6e-4, 4.86e-2], points: 5}, features: addressed}
  - {optimizer: adam, lr: {log: [3e-5, 2.43e-3], points: 5}, features: addressed}
tune: {over: [h, stride, lr], seeds: [50]}
seeds: {from: 51, count: 5}
anchor: {optimizer: angle}

claims:
  T1:
    says: On tanh, tuned straight descent beats tuned angle by more than 0.01 bits.
    cells: features == 'tanh' and optimizer == 'straight'
    estimate: the(1 if status == 'diverged' else -1 if anchor.status == 'diverged' else test_delta)
    below: -0.01
    family: tanh
  T2:
    says: On tanh, tuned SGD beats tuned angle by more than 0.01 bits.
    cells: features == 'tanh' and optimizer == 'sgd'
    estimate: the(1 if status == 'diverged' else -1 if anchor.status == 'diverged' else test_delta)
    below: -0.01
    family: tanh
  T3:
    says: On tanh, tuned momentum beats tuned angle by more than 0.01 bits.
    cells: features == 'tanh' and optimizer == 'momentum'
    estimate: the(1 if status == 'diverged' else -1 if anchor.status == 'diverged' else test_delta)
    below: -0.01
    family: tanh
  T4:
    says: On tanh, tuned Adam beats tuned angle by more than 0.01 bits.
    cells: features == 'tanh' and optimizer == 'adam'
    estimate: the(1 if status == 'diverged' else -1 if anchor.status == 'diverged' else test_delta)
    below: -0.01
    family: tanh
  T5:
    says: On addressed, tuned straight descent beats tuned angle.
    cells: features == 'addressed' and optimizer == 'straight'
    estimate: the(1 if status == 'diverged' else -1 if anchor.status == 'diverged' else test_delta)
    below: 0
    family: addressed
  T6:
    says: On addressed, tuned SGD beats tuned angle.
    cells: features == 'addressed' and optimizer == 'sgd'
    estimate: the(1 if status == 'diverged' else -1 if anchor.status == 'diverged' else test_delta)
    below: 0
    family: addressed
  T7:
    says: On addressed, tuned momentum beats tuned angle.
    cells: features == 'addressed' and optimizer == 'momentum'
    estimate: the(1 if status == 'diverged' else -1 if anchor.status == 'diverged' else test_delta)
    below: 0
    family: addressed
  T8:
    says: On addressed, tuned Adam beats tuned angle.
    cells: features == 'addressed' and optimizer == 'adam'
    estimate: the(1 if status == 'diverged' else -1 if anchor.status == 'diverged' else test_delta)
    below: 0
    family: addressed

promote: T1 and T2 and T3 and T4
