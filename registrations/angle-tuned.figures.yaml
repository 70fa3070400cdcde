figures:
  gradients:
    kind: traces
    caption: Each optimizer at its chosen setting, against gradient evaluations, with a line for each of the five seeds.
    x: gradients
    cells: seed != 50
    colour: optimizer
