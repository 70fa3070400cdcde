title: A function study that is amended
seen: Nothing.
experiment: {function: "plugins/scores.py:run", metric: x, metrics: [is_int, is_text], files: data/base.txt}
seeds: 5
cells: {group: [a, b, c], n: [1, 2, 3], scale: 1.0, amp: no}
anchor: {group: b}
claims:
  Tie:
    says: The means differ by at least one.
    holds: mean(x, where=group == 'a') - mean(x, where=group == 'b') >= 1
  Gap:
    says: Group a lies one above group b.
    cells: group == 'a'
    holds: all(delta >= 1)
  Types:
    says: Whole numbers arrive as integers, and words as text.
    cells: group != 'c'
    holds: all(is_int == 1 and is_text == 1)
promote: Gap and Types
