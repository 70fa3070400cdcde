title: The paper's seed-1 grid on text8's standard splits
seen: >
  The published paper, the pilots listed in docs/protocol.md, and the records of traverse-seed0 and
  traverse-seed1, whose fits train on the same text and differ only in where they are evaluated.

extends: traverse-seed1
replicates: traverse-seed1
corpus: text8   # needs the full file
references: {seed0: traverse-seed0-standard}
