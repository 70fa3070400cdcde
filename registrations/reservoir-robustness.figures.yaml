figures:
  effects:
    caption: Both effects on each reservoir, against how well straight descent does on it at the same effective stride.
    x: anchor.val_bpc
    x_label: anchor's loss (bits per character)
    band: [-0.01, 0.01]
    panels: "'leg 64: the penalty' if leg == 64 else 'stride-built: the gain'"
    colour: features
