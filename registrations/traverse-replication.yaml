title: How often do the traverse findings hold on fresh seeds?
question: >
  One of the paper's cells cleared its threshold by 0.0002. R1–R4 are judged here on each of four unused seeds,
  and further claims bound the seed-to-seed spread of each Δ. To stay within an hour, only the fits that R1–R4 read
  are run: the stride-built cells on addressed, the middle cell on tanh, and no grade-1 cell.
seen: >
  The published paper, the pilots in docs/protocol.md, and the records of traverse-seed0, where R1 missed, and
  traverse-seed1, where it hit.
  Seeds 3 to 6 had not been run on text8.

extends: traverse-seed1
replicates: traverse-seed1
keep: [R1, R2, R3, R4]
seeds: [3, 4, 5, 6]

cells:
  - optimizer: traverse
    paired: {stride: [0.004, 0.01, 0.04], grade: [0.25, 0.1, 0.25]}
    leg: 16
  - {optimizer: traverse, stride: 0.1, grade: 0.1, leg: [4, 64]}
  - {optimizer: traverse, stride: 0.1, grade: 0.1, leg: 16, features: tanh}
  - {optimizer: traverse, paired: {stride: [0.4, 1], grade: [0.25, 0.1]}, leg: 16, features: addressed}

claims:
  V1:
    says: Averaged over the seeds, each stride-built cell on addressed beats its anchor by more than 0.01 bits.
    cells: features == 'addressed' and amplitude >= 6 and leg == 16
    seeds: together
    holds: all(mean(delta) < -0.01, per=stride)
    alternative:
      says: On average there is no gain beyond the tie band in either.
      holds: all(mean(delta) >= -0.01, per=stride)
  V2:
    says: That gain is noisy; in at least one of the two cells its standard deviation over seeds exceeds 0.005.
    cells: features == 'addressed' and amplitude >= 6 and leg == 16
    seeds: together
    holds: any(sd(delta) > 0.005, per=stride)
    alternative:
      says: It is steady, to 0.002, in both.
      holds: all(sd(delta) < 0.002, per=stride)
  V3:
    says: The leg penalty is steady; its standard deviation over seeds is under 0.01 on both feature sets.
    cells: leg == 64
    seeds: together
    holds: all(sd(delta) < 0.01, per=features)
    alternative:
      says: It varies by more than 0.02 on one of them.
      holds: any(sd(delta) > 0.02, per=features)
  V4:
    says: The Δ of every small cell has a standard deviation under 0.002.
    cells: amplitude <= 0.7
    seeds: together
    holds: all(sd(delta) < 0.002, per=(features, stride, grade, leg))
    thin: 0.0002
    alternative:
      says: Some small cell varies by half the tie band.
      holds: any(sd(delta) > 0.005, per=(features, stride, grade, leg))
