title: Does the angle probe beat tuned baselines on text8 readouts?
question: >
  Five optimizers each get four settings of their one scale parameter, a factor of 4 or 5 apart, and
  2,928 gradient evaluations a fit: 12 epochs, or 6 for angle, which needs two a step. Each is represented by
  the setting that is best on validation, and they are compared on test.
seen: >
  The method's description and its authors' constants; the pilots in docs/protocol.md and the records of
  traverse-seed0 and traverse-seed1, which show straight at strides 0.001, 0.01 and 0.1 on other seeds. The ranges for sgd, momentum and
  adam were reasoned from the features' extreme eigenvalues. None of angle, sgd, momentum and adam had been run
  on text8, only in unit tests on other data.

corpus: text8-10m
protocol: {preset: reference, max_gradients: 2928, patience: 40}   # no early stop, so budgets are equal
features: [tanh, addressed]
seeds: [2]

cells:
  - {optimizer: angle, h: [0.0001, 0.0005, 0.002, 0.01]}
  - {optimizer: straight, stride: [0.002, 0.01, 0.05, 0.25]}
  - {optimizer: sgd, lr: [0.05, 0.25, 1, 5]}
  - {optimizer: momentum, lr: [0.01, 0.05, 0.25, 1]}
  - {optimizer: adam, lr: [0.0002, 0.001, 0.005, 0.025]}

anchor: {optimizer: straight, stride: 0.01}

claims:
  A1:
    says: Tuned straight beats tuned angle by more than 0.01 bits on test, on both feature sets.
    cells: optimizer in ('angle', 'straight')
    holds: >
      all(best(test_bpc, by=val_bpc, where=optimizer == 'angle')
          - best(test_bpc, by=val_bpc, where=optimizer == 'straight') > 0.01, per=features)
    alternative:
      says: The probe pays for itself; angle wins on both.
      holds: >
        all(best(test_bpc, by=val_bpc, where=optimizer == 'angle')
            < best(test_bpc, by=val_bpc, where=optimizer == 'straight'), per=features)
  A2:
    says: Tuned Adam beats tuned angle by more than 0.01 bits, on both.
    cells: optimizer in ('angle', 'adam')
    holds: >
      all(best(test_bpc, by=val_bpc, where=optimizer == 'angle')
          - best(test_bpc, by=val_bpc, where=optimizer == 'adam') > 0.01, per=features)
    alternative:
      says: Angle beats Adam on at least one feature set.
      holds: >
        any(best(test_bpc, by=val_bpc, where=optimizer == 'angle')
            < best(test_bpc, by=val_bpc, where=optimizer == 'adam'), per=features)
  A3:
    says: Tuned momentum beats tuned angle by more than 0.01 bits, on both.
    cells: optimizer in ('angle', 'momentum')
    holds: >
      all(best(test_bpc, by=val_bpc, where=optimizer == 'angle')
          - best(test_bpc, by=val_bpc, where=optimizer == 'momentum') > 0.01, per=features)
    alternative:
      says: Angle beats momentum on at least one feature set.
      holds: >
        any(best(test_bpc, by=val_bpc, where=optimizer == 'angle')
            < best(test_bpc, by=val_bpc, where=optimizer == 'momentum'), per=features)
  A4:
    says: Angle is no better than tuned plain SGD; it gains less than 0.01 bits on either feature set.
    cells: optimizer in ('angle', 'sgd')
    holds: >
      all(best(test_bpc, by=val_bpc, where=optimizer == 'angle')
          - best(test_bpc, by=val_bpc, where=optimizer == 'sgd') > -0.01, per=features)
    alternative:
      says: Its adaptive step gains more than that on both.
      holds: >
        all(best(test_bpc, by=val_bpc, where=optimizer == 'angle')
            - best(test_bpc, by=val_bpc, where=optimizer == 'sgd') <= -0.01, per=features)
  A5:
    says: In this many dimensions a random probe sees little curvature, so ε sets most steps (θ < ε).
    cells: optimizer == 'angle'
    holds: all(epsilon_share > 0.5)
    alternative:
      says: The measured angle sets most steps in every cell.
      holds: all(epsilon_share < 0.5)
  A6:
    says: So angle needs tuning like any other; its four probe sizes span more than 0.05 bits on both.
    cells: optimizer == 'angle'
    holds: all(max(val_bpc) - min(val_bpc) > 0.05, per=features)
    alternative:
      says: It is insensitive to h, to within 0.01 bits.
      holds: all(max(val_bpc) - min(val_bpc) <= 0.01, per=features)
