title: The paper's seed-0 grid on text8's standard splits
seen: >
  The published paper, the pilots listed in docs/protocol.md, and the records of traverse-seed0 and
  traverse-seed1, whose fits train on the same text and differ only in where they are evaluated.

extends: traverse-seed0
replicates: traverse-seed0
corpus: text8   # needs the full file
