title: Do the traverse findings replicate on a second seed?
question: >
  The seed-1 grid of "Capped-Grade Traverse Schedules Price as a Learning Rate": the same cells on fresh
  reservoirs and batch orders, with the paper's rule for promoting the finding.
seen: >
  The published paper with its results, the pilots listed in docs/protocol.md, and the record of traverse-seed0.
  The claims and bands were fixed from the paper and the pilots before that record existed.
  Seed 1 had not been run on text8. This is not a blind test.

extends: traverse-seed0
replicates: traverse-seed0
keep: [R1, R2, R3, R4, G1]
seeds: [1]
references: {seed0: traverse-seed0}

claims:
  RQ1:
    says: The gain of the stride-built cells is between 0.005 and 0.04 bits.
    cells: features == 'addressed' and amplitude >= 6 and leg == 16
    holds: all(-0.04 <= delta <= -0.005)
    alternative:
      says: The gain vanishes in at least one cell.
      holds: any(delta > -0.005)
  RQ2:
    says: The penalty of the long legs is between 0.05 and 0.12 bits.
    cells: leg == 64
    holds: all(0.05 <= delta <= 0.12)
    alternative:
      says: The penalty is smaller than that on both feature sets.
      holds: all(delta < 0.05)
  RQ3:
    says: Each fresh grade-1 anchor is within 0.02 bits of its seed-0 value.
    cells: optimizer == 'traverse' and grade == 1
    holds: all(abs(val_bpc - seed0.val_bpc) <= 0.02)
    alternative:
      says: The reservoir's draw matters more than the traverse; both anchors move by more.
      holds: all(abs(val_bpc - seed0.val_bpc) > 0.02)

promote: R1 and R2 and R3
