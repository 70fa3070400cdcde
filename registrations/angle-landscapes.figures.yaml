figures:
  trajectories:
    kind: traces
    caption: >
      Sixty steps in two dimensions with ε = 0.01, on seed 0, from (1.79, 0.89). The minimum is at the origin,
      or for the wells at (±1, ±1).
    x: x
    y: y
    x_label: first coordinate
    y_label: second coordinate
    cells: dimensions == 2 and epsilon > 0 and h <= 0.01 and not accept and seed == 0
    panels: surface
    colour: h
  probe-size:
    caption: The first estimate of the step against the probe's size, in two and ten dimensions.
    x: h
    y: estimate
    x_label: probe size h (distance)
    y_label: estimated step (distance)
    log: [x, y]
    cells: not accept
    panels: surface
    colour: epsilon
  triangle:
    kind: probe-triangle
    caption: On a sphere, the probe and the two downhill directions form a right triangle whose long side is the radius.
