title: A plug-in optimizer on an own corpus
seen: Nothing.
corpus: data/words.txt
protocol: {preset: quick, train_chars: 6000, valid_chars: 500, test_chars: 500, batch_size: 500, max_epochs: 3}
features: [{preset: tanh, units: 20}, {preset: addressed, units: 40}]
optimizers: {sign: plugins/sign.py}
seeds: [7]
cells:
  - {optimizer: sign, lr: 0.01}
  - {optimizer: sign, lr: 0.02, features: tanh}
anchor: {optimizer: straight, stride: reach}
claims:
  H: {says: Signs stay within a bit of straight descent., holds: all(abs(delta) < 1)}
promote: H
