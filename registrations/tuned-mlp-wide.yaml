title: Does the angle method catch up with AdamW and Muon if its range is wider?
question: >
  In tuned-mlp, tuning chose the largest h that it was offered, so angle may have been left short of its best. Here it
  gets six settings around and above that one. AdamW and Muon keep the rates chosen there, which lay inside their
  ranges. The four claims on angle are tested again, on fresh seeds, and divergence counts as it does there.
seen: >
  The record of tuned-mlp. With h = 0.0243, angle was 1.3 points below AdamW (inconclusive) and 2.9 below Muon, and
  needed 280 and 410 more gradients to reach the target. No larger h had been run.

extends: tuned-mlp
keep: []

cells:
  - {optimizer: [adamw, muon], lr: 0.0081}
  - {optimizer: angle, h: {log: [0.01215, 0.3888], points: 6}}
tune: {over: [lr, h], seeds: [110, 111]}
seeds: {from: 112, count: 10}

claims:
  X1:
    says: Tuned angle is less accurate than tuned AdamW.
    cells: optimizer in ('angle', 'adamw')
    estimate: >
      the(0 if status == 'diverged' else test_acc, where=optimizer == 'angle')
      - the(0 if status == 'diverged' else test_acc, where=optimizer == 'adamw')
    below: 0
    family: accuracy
  X2:
    says: Tuned angle is less accurate than tuned Muon.
    cells: optimizer in ('angle', 'muon')
    estimate: >
      the(0 if status == 'diverged' else test_acc, where=optimizer == 'angle')
      - the(0 if status == 'diverged' else test_acc, where=optimizer == 'muon')
    below: 0
    family: accuracy
  X3:
    says: Tuned angle needs more gradients than tuned AdamW to reach the target.
    cells: optimizer in ('angle', 'adamw')
    estimate: >
      the(2000 if status == 'diverged' else reach(val_acc >= 0.6, never=2000), where=optimizer == 'angle')
      - the(2000 if status == 'diverged' else reach(val_acc >= 0.6, never=2000), where=optimizer == 'adamw')
    above: 0
    family: speed
  X4:
    says: Tuned angle needs more gradients than tuned Muon to reach the target.
    cells: optimizer in ('angle', 'muon')
    estimate: >
      the(2000 if status == 'diverged' else reach(val_acc >= 0.6, never=2000), where=optimizer == 'angle')
      - the(2000 if status == 'diverged' else reach(val_acc >= 0.6, never=2000), where=optimizer == 'muon')
    above: 0
    family: speed
