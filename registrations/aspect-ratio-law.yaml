title: Does the traverse penalty follow leg length, amplitude or aspect ratio?
question: >
  In the paper's grid, leg length is confounded with the effective stride. This study crosses two effective
  strides (0.01, 0.04), two legs (16, 64) and two aspect ratios (about 155 and 640). Amplitude is effective stride
  times aspect ratio, and takes three levels (about 1.5, 6 and 25), so each candidate varies while the others are held.
seen: >
  The published paper, the pilots in docs/protocol.md, and the records of traverse-seed0 and traverse-seed1,
  which hold two of these eight cells (stride 0.1, grade 0.1) on other seeds. Seed 3 is shared with
  traverse-replication, to reuse its fits of those cells; both studies were frozen before either ran.

protocol: reference
features: [tanh, addressed]
seeds: [3]

cells:
  - optimizer: traverse
    leg: 16
    paired: {stride: [0.1, 0.4, 0.4, 1.6], grade: [0.1, 0.025, 0.1, 0.025]}
  - optimizer: traverse
    leg: 64
    paired: {stride: [0.025, 0.1, 0.1, 0.4], grade: [0.4, 0.1, 0.4, 0.1]}

derived:
  aspect_level: 640 if aspect > 300 else 155
  amplitude_level: 25 if amplitude > 12 else 6 if amplitude > 3 else 1.5

anchor: {optimizer: straight, stride: eta_eff}

claims:
  C1:
    says: >
      The penalty collapses onto the aspect ratio. On both feature sets, cells that share an aspect ratio scatter
      less than cells that share a leg or an amplitude.
    holds: >
      all(mean(sd(delta), per=aspect_level) < mean(sd(delta), per=leg)
          and mean(sd(delta), per=aspect_level) < mean(sd(delta), per=amplitude_level), per=features)
    alternative:
      says: It collapses onto amplitude, as the paper first predicted.
      holds: >
        all(mean(sd(delta), per=amplitude_level) < mean(sd(delta), per=leg)
            and mean(sd(delta), per=amplitude_level) < mean(sd(delta), per=aspect_level), per=features)
  C2:
    says: Short legs do not protect; every 16-step cell at aspect 640 pays more than 0.03 bits.
    cells: leg == 16 and aspect_level == 640
    holds: all(delta > 0.03)
    alternative:
      says: The cost attaches to leg length, as the paper concludes; none of them pays that much.
      holds: all(delta <= 0.03)
  C3:
    says: Long legs are not the cause; no 64-step cell at aspect 155 pays more than 0.03 bits.
    cells: leg == 64 and aspect_level == 155
    holds: all(delta <= 0.03)
    alternative:
      says: The cost attaches to leg length; all of them do.
      holds: all(delta > 0.03)
  C4:
    says: At the same amplitude of about 6, the cells at aspect 640 all pay more than those at aspect 155.
    cells: amplitude_level == 6
    holds: all(min(delta, where=aspect_level == 640) > max(delta, where=aspect_level == 155), per=features)
    alternative:
      says: Amplitude suffices; on each feature set those four cells lie within 0.03 bits.
      holds: all(max(delta) - min(delta) <= 0.03, per=features)
  C5:
    says: It is a law in numbers too; cells that share an aspect ratio and a feature set lie within 0.03 bits.
    holds: all(max(delta) - min(delta) <= 0.03, per=(features, aspect_level))
    alternative:
      says: Aspect ratio is not the whole story; at aspect 640, the larger effective stride always pays more.
      holds: >
        all(min(delta, where=eta_eff == 0.04) > max(delta, where=eta_eff == 0.01),
            where=aspect_level == 640, per=features)
