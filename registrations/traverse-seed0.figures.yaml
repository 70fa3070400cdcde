# Replications of this study take these over. Editing this file changes no lock.
figures:
  amplitude:
    caption: Δ against amplitude, with the tie band.
    x: amplitude
    log: x
    band: [-0.01, 0.01]
    cells: grade < 1
    colour: &built >
      'leg-built (leg 64)' if leg == 64 else 'stride-built' if amplitude >= 6 else 'small and middle'
  aspect:
    caption: Δ against the aspect ratio of a leg, with the tie band.
    x: aspect
    log: x
    band: [-0.01, 0.01]
    cells: grade < 1
    colour: *built
  seeds:
    kind: versus
    caption: Each Δ against that of the same cell in the study that this one replicates.
    cells: grade < 1
    colour: *built
  published:
    kind: versus
    caption: >
      Our Δ against the paper's, where it gives one. Its seeds and reservoirs are not ours. It does not say which
      stride-built value is which; they are taken in order of amplitude.
    colour: *built
    points:
      - {seed: 0, features: tanh, leg: 64, delta: 0.0881}
      - {seed: 0, features: addressed, leg: 64, delta: 0.0808}
      - {seed: 0, features: addressed, stride: 0.4, delta: -0.0185}
      - {seed: 0, features: addressed, stride: 1, delta: -0.0220}
      - {seed: 1, features: tanh, leg: 64, delta: 0.0897}
      - {seed: 1, features: addressed, leg: 64, delta: 0.0756}
      - {seed: 1, features: addressed, stride: 0.4, delta: -0.0102}
      - {seed: 1, features: addressed, stride: 1, delta: -0.0251}
  step:
    kind: traverse-step
    caption: A traverse step goes downhill at a fixed grade and spends the rest sideways, reversing after each leg.
