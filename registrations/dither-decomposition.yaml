title: Which part of the traverse gives the gain, and which the leg penalty?
question: >
  The gain cell (stride 0.4, grade 0.25, leg 16) and the penalty cell (0.1, 0.1, 64) are each run with one part
  changed: û redrawn each leg, û redrawn each step (plain noise), or a momentum that never sees the sideways
  moves (clean). Two duller explanations are tested too. With legs of 15.25 steps, every epoch of 244 steps ends
  at the same point of a leg, so the minimum over epochs cannot pick a phase. And the penalty cell runs for
  80 epochs, with a patience of 20 and an anchor to match. The gain cell runs on addressed alone, because tanh
  shows no gain to take apart.
seen: >
  The published paper, the pilots in docs/protocol.md (where the penalty on addressed fell from 0.173 to 0.078
  between 20 and 40 epochs), and the records of traverse-seed0 and traverse-seed1. The seed-100 pilot,
  whose gain cell ended above its anchor, suggested D7. The four variants had been run only on a
  three-dimensional toy. Seed 3 is shared with traverse-replication, to reuse the plain cells and anchors; both
  studies were frozen before either ran.

protocol: reference
features: [tanh, addressed]
seeds: [3]

optimizers:
  redrawn: plugins/dither.py:Redrawn
  noise: plugins/dither.py:Noise
  clean: plugins/dither.py:Clean
  phased: plugins/dither.py:Phased

cells:
  - {optimizer: [traverse, redrawn, noise, clean], stride: 0.4, grade: 0.25, leg: 16, features: addressed}
  - {optimizer: phased, stride: 0.4, grade: 0.25, leg: 15.25, phase: [0, 0.5], features: addressed}
  - {optimizer: [traverse, redrawn, noise, clean], stride: 0.1, grade: 0.1, leg: 64}
  - {optimizer: traverse, stride: 0.1, grade: 0.1, leg: 64, max_epochs: 80, patience: 20}

derived:
  long_run: max_epochs == 80

anchor: {optimizer: straight, stride: eta_eff}

claims:
  D1:
    says: The gain needs a persistent û; on addressed, neither a redrawn û nor plain noise gains 0.01 bits.
    cells: features == 'addressed' and stride == 0.4 and optimizer in ('redrawn', 'noise')
    holds: all(delta >= -0.01)
    alternative:
      says: Any sideways jitter of this size smooths the oscillation; both gain.
      holds: all(delta < -0.01)
  D2:
    says: The gain passes through the momentum; with a clean momentum it is gone.
    cells: features == 'addressed' and stride == 0.4 and optimizer == 'clean'
    holds: the(delta) >= -0.01
    alternative:
      says: The displacement alone gives it.
      holds: the(delta) < -0.01
  D3:
    says: Long legs contaminate the momentum; a clean momentum removes at least half of the penalty on both sets.
    cells: leg == 64 and optimizer in ('traverse', 'clean') and not long_run
    holds: >
      all(the(delta, where=optimizer == 'clean') <= 0.5 * the(delta, where=optimizer == 'traverse'), per=features)
    alternative:
      says: The penalty is only the cost of standing off the path; at least 90% of it stays.
      holds: >
        all(the(delta, where=optimizer == 'clean') >= 0.9 * the(delta, where=optimizer == 'traverse'), per=features)
  D4:
    says: Retracing limits the penalty; with û redrawn each leg, it is larger on both sets.
    cells: leg == 64 and optimizer in ('traverse', 'redrawn') and not long_run
    holds: all(the(delta, where=optimizer == 'redrawn') > the(delta, where=optimizer == 'traverse'), per=features)
    alternative:
      says: Persistence is what costs; redrawing lowers it on both.
      holds: all(the(delta, where=optimizer == 'redrawn') < the(delta, where=optimizer == 'traverse'), per=features)
  D5:
    says: The penalty needs sustained legs; plain noise of the same size pays at most 0.03 bits on both sets.
    cells: leg == 64 and optimizer == 'noise'
    holds: all(delta <= 0.03)
    alternative:
      says: The size of the sideways step is enough to cause it.
      holds: all(delta > 0.03)
  D6:
    says: The gain is a lucky phase; on addressed it does not survive at both fixed phases.
    cells: features == 'addressed' and optimizer == 'phased'
    holds: any(delta >= -0.01)
    alternative:
      says: It is there wherever in a leg the epoch ends.
      holds: all(delta < -0.01)
  D7:
    says: The gain belongs to the best epoch alone; at the last epoch, the gain cell is no better than its anchor.
    cells: features == 'addressed' and stride == 0.4 and optimizer == 'traverse'
    holds: the(last_bpc - anchor.last_bpc) >= -0.01
    alternative:
      says: It lasts.
      holds: the(last_bpc - anchor.last_bpc) < -0.01
  D8:
    says: The penalty is a delay; twice the epochs take at least 30% off it on both sets.
    cells: leg == 64 and optimizer == 'traverse'
    holds: all(the(delta, where=long_run) <= 0.7 * the(delta, where=not long_run), per=features)
    alternative:
      says: It is a floor; at least 90% of it stays.
      holds: all(the(delta, where=long_run) >= 0.9 * the(delta, where=not long_run), per=features)
