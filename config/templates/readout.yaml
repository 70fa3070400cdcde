title: Does a small traverse cost anything?

# What had you seen that bears on these predictions? Pilots, papers, earlier studies.
# It is shown beside every verdict, word for word.
seen: The author has not said.

corpus: text8-10m                  # or your own text: data/my-corpus.txt
protocol: quick                    # seconds a fit; `reference` is the paper's budget
features:
  - {name: small, preset: tanh, units: 128}   # or presets as they are: [tanh, addressed]
seeds: [$seed]

cells:                             # a list expands to every combination
  - {optimizer: traverse, stride: 0.1, grade: 0.25, leg: [2, 4, 64]}
  - optimizer: traverse
    paired: {stride: [0.04, 0.1], grade: [0.25, 0.1]}   # these vary together
    leg: 4

# A cell's anchor is that cell with these settings put in. delta = its val_bpc − the anchor's.
anchor: {optimizer: straight, stride: eta_eff}

claims:
  H1:
    says: Short legs tie their anchor.
    cells: leg <= 4                # which cells, by their design
    holds: count(abs(delta) <= 0.01) >= 3   # of 4, on each seed
    alternative:                   # what would you conclude instead?
      says: Even short legs cost bits.
      holds: count(delta > 0.01) >= 2
  H2:
    says: Long legs are penalized.
    cells: leg == 64
    holds: all(delta > 0.03)
    alternative:
      says: Long legs are free.
      holds: all(delta <= 0.01)

promote: H1 and H2                 # optional: what must hit for a confirmed finding
