# Named settings for registrations. Freezing copies them into the lock, so an edit here changes no frozen study.
# docs/protocol.md says which values are the paper's and which are ours.

corpora:
  text8:
    length: 100000000
    sha256: 6e890197040d37d85beb962ae1f041ff1d9a9ca8d20c7d99c85027eebf51dca7
    valid_start: 90000000
    test_start: 95000000
  text8-10m:
    length: 10000000
    sha256: e5bc9580d197612032534e743716f44813367eaabd73165f4691b7a9d3490eb0
    valid_start: 9000000
    test_start: 9500000

protocols:
  reference:
    train_chars: 2000000
    valid_chars: 200000
    test_chars: 200000
    washout: 300
    batch_size: 8192
    clip: 1
    momentum: 0.9
    max_epochs: 40
    patience: 5
    tripwire: 9.509775004326937   # twice the uniform code, 2·log₂27
  quick:                          # seconds a fit; for trying a design, not for the paper's effects
    train_chars: 200000
    valid_chars: 15000
    test_chars: 15000
    washout: 300
    batch_size: 1024
    clip: 1
    momentum: 0.9
    max_epochs: 8
    patience: 5
    tripwire: 9.509775004326937

features:
  tanh:                           # well-conditioned
    units: 512
    activation: tanh
    recurrence: sparse
    connections: 10
    radius: 0.8
    leak_rate: 1
    inputs: uniform
    input_scale: 1
    storage: float16
  addressed:                      # ill-conditioned
    units: 1024
    activation: identity
    recurrence: shift
    radius: 0.95
    leak_rate: 1
    inputs: signs
    input_scale: 0.63
    storage: float16
