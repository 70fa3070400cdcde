figures:
  aspect:
    caption: Δ against aspect ratio, with the tie band.
    x: aspect
    log: x
    band: [-0.01, 0.01]
    colour: leg
    panels: eta_eff
