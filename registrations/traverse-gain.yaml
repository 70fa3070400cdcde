title: Do wide strides gain on average?
question: >
  The paper's claim R1, that two wide strides each beat straight descent by 0.01 bits on the ill-conditioned
  features, held on four of our six seeds. This study asks about the average over fresh seeds. Each seed gives one
  number, the mean Δ of the two cells. A cell that diverges counts as Δ = +0.1, and one whose anchor alone diverges
  as −0.1. At the largest recorded spread, 0.011, `switchback power` asks for 12 seeds to detect 0.01 bits with a
  chance of 80%.
seen: >
  The paper, and our records of these two cells on seeds 0, 1 and 3 to 6. Over those seeds the number is −0.016 on
  validation, −0.015 on test and +0.005 at the last epoch, with standard deviations of 0.009, 0.009 and 0.011.
  Also dither-gain, which has the narrower of the two cells on seeds 7 to 10.

protocol: reference
features: [addressed]
seeds: {from: 20, count: 12}

cells:
  - {optimizer: traverse, paired: {stride: [0.4, 1], grade: [0.25, 0.1]}, leg: 16}

anchor: {optimizer: straight, stride: eta_eff}

claims:
  N1:
    says: On average, the wide strides beat their anchor on validation.
    estimate: mean(0.1 if status == 'diverged' else -0.1 if anchor.status == 'diverged' else delta)
    below: 0
  N2:
    says: The average gain is larger than the paper's 0.01 bits.
    estimate: mean(0.1 if status == 'diverged' else -0.1 if anchor.status == 'diverged' else delta)
    below: -0.01
  N3:
    says: The gain survives on the test split.
    estimate: mean(0.1 if status == 'diverged' else -0.1 if anchor.status == 'diverged' else test_delta)
    below: 0
  N4:
    says: At each fit's last epoch, and not its best, any gain is smaller than 0.01 bits.
    estimate: >
      mean(0.1 if status == 'diverged' else -0.1 if anchor.status == 'diverged' else last_bpc - anchor.last_bpc)
    above: -0.01

promote: N1 and N3
