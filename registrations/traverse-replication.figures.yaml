figures:
  gain:
    caption: The two cells of R1 on each seed. R1 holds where both lie below the tie band.
    x: seed
    cells: features == 'addressed' and amplitude >= 6 and leg == 16
    band: [-0.01, 0.01]
    colour: "'stride 0.4' if stride == 0.4 else 'stride 1'"
  step: null
