figures:
  phase:
    caption: The plain cell, and the two whose epochs all end at one point of a leg, on each seed.
    x: seed
    cells: optimizer in ('traverse', 'phased')
    band: [-0.01, 0.01]
    colour: "'at a turn' if phase == 0 else 'in mid-leg' if phase == 0.5 else 'at varying points'"
