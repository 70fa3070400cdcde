title: How much do the grid's other Δ vary from seed to seed?
question: >
  traverse-replication fits only what R1–R4 read. This study fits the rest of the paper's grid on the same four
  seeds, so that every Δ has a spread: the stride-built cells on tanh and the middle cell on addressed. The grade-1
  cell is left out, since its Δ is zero to the bit.
seen: >
  The published paper, the pilots in docs/protocol.md, and the records of traverse-seed0 and traverse-seed1, where
  these cells have Δ of +0.0001 to +0.0034 on tanh and about −0.0004 on addressed. aspect-ratio-law has the middle
  cell on seed 3, at −0.0023. traverse-replication had been started, and had no record.

protocol: reference
features: [tanh, addressed]
seeds: [3, 4, 5, 6]

cells:
  - {optimizer: traverse, paired: {stride: [0.4, 1], grade: [0.25, 0.1]}, leg: 16, features: tanh}
  - {optimizer: traverse, stride: 0.1, grade: 0.1, leg: 16, features: addressed}

anchor: {optimizer: straight, stride: eta_eff}

claims:
  W1:
    says: On tanh, both stride-built cells tie their anchor on every seed.
    cells: features == 'tanh'
    holds: all(abs(delta) <= 0.01)
    alternative:
      says: Amplitude costs there after all; on every seed, one of them pays more than the tie band.
      holds: any(delta > 0.01)
  W2:
    says: On addressed, the middle cell ties its anchor on every seed.
    cells: features == 'addressed'
    holds: the(abs(delta)) <= 0.01
    alternative:
      says: It pays, as it does on tanh.
      holds: the(delta) > 0.01
  W3:
    says: These cells are as steady as the small ones should be; each Δ has a standard deviation under 0.002.
    seeds: together
    holds: all(sd(delta) < 0.002, per=(features, stride))
    thin: 0.0002
    alternative:
      says: A wide stride makes Δ noisy on any features; one of them varies by half the tie band.
      holds: any(sd(delta) > 0.005, per=(features, stride))
