title: Does aspect ratio order the penalty on the ill-conditioned features?
question: >
  The aspect ratio is the width of a leg divided by the distance descended in one step. This study takes three ratios,
  about 155, 320 and 640, at each of two legs (16 and 64) and two effective strides (0.01 and 0.04). A cell that
  diverges counts as paying without limit. One that outlives its anchor counts as gaining without limit.
seen: >
  The record of aspect-ratio-law, which has the eight cells at 155 and 640 on seed 3, where two at 640 diverged. The
  traverse records, which have two of those cells on seeds 0, 1 and 3 to 6. No cell at 320 had been run.

protocol: reference
features: [addressed]
seeds: [40, 41]

cells:
  - optimizer: traverse
    leg: 16
    paired:
      stride: [0.1, 0.2, 0.4, 0.4, 0.8, 1.6]
      grade: [0.1, 0.05, 0.025, 0.1, 0.05, 0.025]
  - optimizer: traverse
    leg: 64
    paired:
      stride: [0.025, 0.05, 0.1, 0.1, 0.2, 0.4]
      grade: [0.4, 0.2, 0.1, 0.4, 0.2, 0.1]

derived:
  aspect_level: 640 if aspect > 450 else 320 if aspect > 230 else 155

anchor: {optimizer: straight, stride: eta_eff}

claims:
  F1:
    says: Every cell at aspect 640 pays more than 0.03 bits, or diverges.
    cells: aspect_level == 640
    holds: all(status == 'diverged' or (anchor.status == 'ok' and delta > 0.03))
  F2:
    says: No cell at aspect 155 pays that much, whatever its leg.
    cells: aspect_level == 155
    holds: all(status == 'ok' and (anchor.status == 'diverged' or delta <= 0.03))
  F3:
    says: At each leg and effective stride, the penalty rises from aspect 155 to 320, and does not fall from 320 to 640.
    holds: >
      all(the(inf if status == 'diverged' else -inf if anchor.status == 'diverged' else delta, where=aspect_level == 155)
          < the(inf if status == 'diverged' else -inf if anchor.status == 'diverged' else delta, where=aspect_level == 320)
          <= the(inf if status == 'diverged' else -inf if anchor.status == 'diverged' else delta, where=aspect_level == 640),
          per=(leg, eta_eff))
  F4:
    says: Aspect ratio alone sorts the cells; all four at 640 pay more than any at 320, whatever the leg and stride.
    cells: aspect_level >= 320
    holds: >
      min(inf if status == 'diverged' else -inf if anchor.status == 'diverged' else delta, where=aspect_level == 640)
      > max(inf if status == 'diverged' else -inf if anchor.status == 'diverged' else delta, where=aspect_level == 320)

promote: F1 and F2 and F3
