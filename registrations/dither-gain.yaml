title: Which part of the traverse gives the gain, on seeds that have one?
question: >
  dither-decomposition found no gain in any variant, but on its one seed the plain cell did not gain either, so those
  claims could hardly miss. This study fits the same gain cells on four unused seeds, and its claims count only if the
  plain cell gains there. It runs on addressed alone, because tanh shows no gain to take apart.
seen: >
  The published paper, the pilots in docs/protocol.md, and the records of traverse-seed0, traverse-seed1,
  traverse-replication and dither-decomposition. The last has these six cells on seed 3: Δ −0.008 plain, +2.5 redrawn,
  +0.14 with noise, +0.28 clean, +0.030 at a turn and −0.009 in mid-leg. Seeds 7 to 10 had not been run on text8.

extends: dither-decomposition
keep: []
derived: {long_run: null}
features: addressed
seeds: [7, 8, 9, 10]

cells:
  - {optimizer: [traverse, redrawn, noise, clean], stride: 0.4, grade: 0.25, leg: 16}
  - {optimizer: phased, stride: 0.4, grade: 0.25, leg: 15.25, phase: [0, 0.5]}

claims:
  E1:
    says: The gain needs a persistent û; on no seed does a redrawn û or plain noise gain 0.01 bits.
    seeds: together
    gate: &gains mean(delta, where=optimizer == 'traverse') < -0.01
    holds: all(status == 'diverged' or delta >= -0.01, where=optimizer in ('redrawn', 'noise'))
    alternative:
      says: Any sideways jitter of this size will do; on average, both gain.
      holds: all(mean(delta) < -0.01, where=optimizer in ('redrawn', 'noise'), per=optimizer)
  E2:
    says: The gain passes through the momentum; with a clean momentum, no seed has it.
    seeds: together
    gate: *gains
    holds: all(status == 'diverged' or delta >= -0.01, where=optimizer == 'clean')
    alternative:
      says: The displacement alone gives it, on average.
      holds: mean(delta, where=optimizer == 'clean') < -0.01
  E3:
    says: The gain depends on the phase; when every epoch ends at a turn, there is none on average.
    seeds: together
    gate: *gains
    holds: mean(delta, where=phase == 0) >= -0.01
    alternative:
      says: It is there at both fixed phases.
      holds: all(mean(delta) < -0.01, where=optimizer == 'phased', per=phase)
  E4:
    says: It needs no luck in the phase; when every epoch ends in mid-leg, the mean gain exceeds 0.01 bits.
    seeds: together
    gate: *gains
    holds: mean(delta, where=phase == 0.5) < -0.01
    alternative:
      says: It needs the minimum to range over many phases; neither fixed phase gains.
      holds: all(mean(delta) >= -0.01, where=optimizer == 'phased', per=phase)
  E5:
    says: The gain belongs to the best epoch alone; at the last epoch, the plain cell gains no 0.01 bits on average.
    seeds: together
    gate: *gains
    holds: mean(last_bpc - anchor.last_bpc, where=optimizer == 'traverse') >= -0.01
    alternative:
      says: It lasts, on every seed.
      holds: all(last_bpc - anchor.last_bpc < -0.01, where=optimizer == 'traverse')
