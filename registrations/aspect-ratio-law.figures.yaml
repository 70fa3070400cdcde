figures:
  aspect:
    caption: Δ against aspect ratio, with the tie band. The same cells follow against amplitude and leg.
    x: aspect
    log: x
    band: &tie [-0.01, 0.01]
    colour: leg
  amplitude:
    caption: Δ against amplitude.
    x: amplitude
    log: x
    band: *tie
    colour: &level "'aspect 640' if aspect_level == 640 else 'aspect 155'"
  leg:
    caption: Δ against leg length.
    x: leg
    log: x
    band: *tie
    colour: *level
