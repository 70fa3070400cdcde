figures:
  gradients:
    kind: traces
    caption: Each optimizer at its best setting on validation, against gradient evaluations.
    x: gradients
    colour: optimizer
    best_of: optimizer
  wall-time:
    kind: traces
    caption: The same fits against their share of wall time.
    x: seconds
    colour: optimizer
    best_of: optimizer
  angles:
    kind: traces
    caption: The mean probed angle in each epoch. ε is 0.01, and sets the step wherever the angle is below it.
    x: gradients
    y: theta
    y_label: θ (radians)
    log: y
    cells: optimizer == 'angle'
    colour: h
