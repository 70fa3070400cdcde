title: Do the gain and the leg penalty depend on the reservoir?
question: >
  Both effects were weak in a pilot on a random sparse linear reservoir. That reservoir differs from `addressed`
  in its recurrence, its input weights and its size. Here the first two are crossed, at the pilot's 512 units,
  on the three cells behind R1 and R2. It leaves out tanh and addressed themselves, which
  traverse-replication covers on the same seed.
seen: >
  The published paper, the records of traverse-seed0 and traverse-seed1, and the pilots in docs/protocol.md.
  Those include sparse-one-symbol on another seed (leg penalty +0.010, gains −0.008 and −0.001) and the anchors of
  shift-signs. The two mixed reservoirs had never been run.

protocol: reference
features:
  - {name: shift-signs, preset: addressed, units: 512}
  - {name: shift-one-symbol, preset: addressed, units: 512, inputs: one-symbol, input_scale: 5.5}
  - {name: sparse-signs, preset: addressed, units: 512, recurrence: sparse}
  - {name: sparse-one-symbol, preset: addressed, units: 512, recurrence: sparse, inputs: one-symbol, input_scale: 5.5}
seeds: [3]

cells:
  - optimizer: traverse
    paired: {stride: [0.1, 0.4, 1], grade: [0.1, 0.25, 0.1], leg: [64, 16, 16]}

anchor: {optimizer: straight, stride: eta_eff}

claims:
  B1:
    says: The leg penalty depends on the reservoir; it exceeds 0.03 bits on some of the four, but not on all.
    cells: leg == 64
    holds: any(delta > 0.03) and any(delta <= 0.03)
    alternative:
      says: It is universal.
      holds: all(delta > 0.03)
  B2:
    says: The recurrence decides it; with either input, the shift pays more than the sparse reservoir.
    cells: leg == 64
    holds: >
      the(delta, where=features == 'shift-signs') > the(delta, where=features == 'sparse-signs')
      and the(delta, where=features == 'shift-one-symbol') > the(delta, where=features == 'sparse-one-symbol')
    alternative:
      says: The input weights decide it; both reservoirs with dense signs pay more than both others.
      holds: >
        min(delta, where=features in ('shift-signs', 'sparse-signs'))
        > max(delta, where=features in ('shift-one-symbol', 'sparse-one-symbol'))
  B3:
    says: Its sign is robust; long legs cost something on every reservoir.
    cells: leg == 64
    holds: all(delta > 0)
    alternative:
      says: On some reservoir they gain more than the tie band.
      holds: any(delta < -0.01)
  B4:
    says: The gain is fragile; R1's rule, both stride-built cells below −0.01, holds on at most two of the four.
    cells: leg == 16
    holds: count(all(delta < -0.01), per=features) <= 2
    alternative:
      says: It holds on all four.
      holds: all(delta < -0.01)
  B5:
    says: The pilot repeats; on sparse-one-symbol, neither R1's rule nor R2's holds.
    cells: features == 'sparse-one-symbol'
    holds: the(delta, where=leg == 64) <= 0.03 and any(delta >= -0.01, where=leg == 16)
    alternative:
      says: The pilot was an unlucky seed; both hold.
      holds: the(delta, where=leg == 64) > 0.03 and all(delta < -0.01, where=leg == 16)
