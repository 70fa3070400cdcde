title: A study that is frozen but not run
seen: The record of scores.
extends: scores
seeds: [5, 6]
references: {old: scores}
claims:
  Same: {says: The scores repeat., cells: group == 'a', holds: all(x == old.x)}
