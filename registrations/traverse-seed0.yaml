title: Is traverse amplitude a second stability axis?
question: >
  At a matched effective stride, does the sideways part of a capped-grade traverse step cost anything?
  This is the seed-0 grid of "Capped-Grade Traverse Schedules Price as a Learning Rate", under a
  reconstructed protocol. S1–S5, Q1 and Q2 are the paper's seed-0 predictions, including those it reports as
  missed. It wrote R1–R4 after seeing its seed 0, and reports them on both seeds.
seen: >
  The published paper with its results, and the pilots listed in docs/protocol.md, from which the feature sets,
  the training budget and the bands were chosen. The last pilot used this code on seed 100: straight at 0.01 and
  the cells (0.04, 0.25, 16) and (0.1, 0.1, 64) on both feature sets in float16 and float32, and straight at 0.1
  with both stride-built cells on addressed. The grid was debugged at a small size on seed 77.
  Seed 0 had not been run on text8. This is not a blind test.

corpus: text8-10m
protocol: reference
features: [tanh, addressed]
seeds: [0]

cells:
  - {optimizer: traverse, stride: 0.004, grade: 0.25, leg: 16}
  - {optimizer: traverse, stride: 0.01, grade: 0.1, leg: 16}
  - {optimizer: traverse, stride: 0.04, grade: 0.25, leg: 16}
  - {optimizer: traverse, stride: 0.1, grade: 0.1, leg: [4, 16, 64]}
  - {optimizer: traverse, stride: 0.4, grade: 0.25, leg: 16}
  - {optimizer: traverse, stride: 1.0, grade: 0.1, leg: 16}
  - {optimizer: traverse, stride: 0.01, grade: 1, leg: 16}   # the fresh grade-1 anchor

anchor: {optimizer: straight, stride: eta_eff}

claims:
  S1:
    says: Small-amplitude cells tie their anchor.
    cells: amplitude <= 0.7 and grade < 1
    holds: count(abs(delta) <= 0.01) >= 7   # of 8
    alternative:
      says: Even a small traverse costs bits.
      holds: count(delta > 0.01) >= 2
  S2:
    says: Every large-amplitude cell pays a penalty.
    cells: amplitude >= 6
    holds: all(delta > 0.01)
    alternative:
      says: Wide traverses tie or win, so the schedule is only a learning rate at every amplitude.
      holds: all(delta <= 0.01)
  S3:
    says: A stride-built and a leg-built cell of the same amplitude score alike.
    cells: 6 <= amplitude <= 7
    holds: all(max(val_bpc) - min(val_bpc) <= 0.03, per=features)
    alternative:
      says: How the amplitude is built matters; the leg-built cell is clearly worse on both feature sets.
      holds: all(the(val_bpc, where=leg == 64) - the(val_bpc, where=leg == 16) > 0.03, per=features)
  S4:
    says: At each large setting, the ill-conditioned features pay more than the well-conditioned ones.
    cells: amplitude >= 6
    holds: >
      all(the(delta, where=features == 'addressed') > the(delta, where=features == 'tanh'),
          per=(stride, grade, leg))
    alternative:
      says: The order is the reverse at each large setting.
      holds: >
        all(the(delta, where=features == 'addressed') < the(delta, where=features == 'tanh'),
            per=(stride, grade, leg))
  S5:
    says: No small or middle cell trips the tripwire.
    cells: amplitude < 6 and grade < 1
    holds: all(status == 'ok')
    alternative:
      says: Traversing itself destabilizes; such a cell diverges although its anchor does not.
      holds: any(status == 'diverged' and anchor.status == 'ok')
  Q1:
    says: The fresh grade-1 anchors land in their expected bands.
    cells: optimizer == 'traverse' and grade == 1
    holds: >
      2.80 <= the(val_bpc, where=features == 'tanh') <= 2.95
      and 3.14 <= the(val_bpc, where=features == 'addressed') <= 3.21
    alternative:
      says: The protocol underfits; a fresh anchor lies above its band.
      holds: >
        the(val_bpc, where=features == 'tanh') > 2.95 or the(val_bpc, where=features == 'addressed') > 3.21
  Q2:
    says: On tanh, the penalty grows as a power of amplitude between 1 and 3.
    cells: features == 'tanh' and grade < 1
    gate: count(delta > 0.01) >= 3
    holds: 1 <= slope(log(delta), log(amplitude), where=delta > 0.01) <= 3
    alternative:
      says: The penalty saturates, growing more slowly than amplitude.
      holds: slope(log(delta), log(amplitude), where=delta > 0.01) < 1
  R1:
    says: On the ill-conditioned features, both stride-built wide cells beat their anchor.
    cells: features == 'addressed' and amplitude >= 6 and leg == 16
    holds: all(delta < -0.01)
    alternative:
      says: There is no gain; both tie or lose.
      holds: all(delta >= -0.01)
  R2:
    says: Legs of 64 steps are penalized on both feature sets.
    cells: leg == 64
    holds: all(delta > 0.03)
    alternative:
      says: Long legs are free.
      holds: all(delta <= 0.01)
  R3:
    says: Small-amplitude cells tie their anchor.
    cells: amplitude <= 0.7 and grade < 1
    holds: count(abs(delta) <= 0.01) >= 7
    alternative:
      says: Even a small traverse costs bits.
      holds: count(delta > 0.01) >= 2
  R4:
    says: On tanh at an effective stride of 0.01, the penalty rises with amplitude.
    cells: features == 'tanh' and eta_eff == 0.01 and grade < 1
    holds: >
      the(delta, where=amplitude > 6) > the(delta, where=1 < amplitude < 2) > mean(delta, where=amplitude <= 0.7)
    alternative:
      says: The penalty is a threshold; the middle cell does no worse than the small ones.
      holds: the(delta, where=1 < amplitude < 2) <= mean(delta, where=amplitude <= 0.7)
  G1:
    says: At grade 1, traverse is exactly straight.
    cells: optimizer == 'traverse' and grade == 1
    holds: all(delta == 0)
