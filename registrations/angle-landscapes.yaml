title: Does the angle probe find the right step on surfaces with known answers?
question: >
  The angle method estimates a step length as h·cot(θ + ε) from a sideways probe. The triangle is exact on a
  sphere. Does the estimate survive anisotropy and nonconvexity, and how much does it depend on the probe?
  Each fit takes 60 steps from a point at distance 2 from the origin.
seen: >
  The method's description, its worked sphere example (r = 2, h = 0.2, θ ≈ 5.71°), and the constants of its
  authors' code. The predictions were reasoned from the geometry. Unit tests had confirmed the sphere example
  behind L1 and L2. The function had been called only on a surface that is not in this study, to see that it runs.

experiment:
  function: plugins/landscapes.py:run
  metric: loss
  metrics: [remaining, rise_share, largest_rise, first_change, estimate, estimate_spread, degrees]
seeds: [0, 1, 2]

cells:
  - {surface: sphere, dimensions: [2, 10], h: [0.01, 0.2], epsilon: 0, accept: false}
  - {surface: sphere, dimensions: 2, h: [0.001, 0.01, 0.2], epsilon: 0.01, accept: false}
  - {surface: [valley, wells], dimensions: [2, 10], h: [0.001, 0.01, 0.2], epsilon: 0.01, accept: false}
  - {surface: [valley, wells], dimensions: [2, 10], h: [0.001, 0.01], epsilon: 0, accept: false}
  - {surface: [valley, wells], dimensions: [2, 10], h: 0.01, epsilon: 0.01, accept: true}

anchor: {h: 0.01, epsilon: 0.01, accept: false}   # the authors' constants, on the same surface

claims:
  L1:
    says: On the sphere with ε = 0, every probe recovers the radius, and one step lands on the minimum.
    cells: surface == 'sphere' and epsilon == 0
    holds: all(abs(estimate - 2) < 1e-9 and estimate_spread < 1e-9 and abs(first_change + 2) < 1e-9)
    thin: 1e-10
    alternative:
      says: The triangle is only approximate, even there.
      holds: any(abs(estimate - 2) > 1e-6)
  L2:
    says: With r = 2 and h = 0.2 the angle is 5.71°.
    cells: surface == 'sphere' and epsilon == 0 and h == 0.2
    holds: all(5.705 <= degrees <= 5.715)
    alternative:
      says: The angle is off by more than a tenth of a degree.
      holds: any(abs(degrees - 5.71) > 0.1)
  L3:
    says: With the authors' constants, ε and not the triangle sets the step on the sphere; it is under half of r.
    cells: surface == 'sphere' and epsilon > 0 and h == 0.01
    holds: all(estimate < 1)
    alternative:
      says: ε is a small correction, within a tenth of r.
      holds: all(estimate > 1.8)
  L4:
    says: In ten dimensions off the sphere, the estimate varies by more than 20% with the probe's direction.
    cells: surface != 'sphere' and dimensions == 10 and epsilon == 0
    holds: all(estimate_spread > 0.2)
    alternative:
      says: One random direction is as good as another, to 5%.
      holds: all(estimate_spread < 0.05)
  L5:
    says: Without ε the estimate hardly depends on h; a tenfold h moves it by under 5%.
    cells: surface != 'sphere' and epsilon == 0
    holds: all(max(estimate) / min(estimate) < 1.05, per=(surface, dimensions))
    alternative:
      says: h is a learning rate in disguise, even without ε.
      holds: all(max(estimate) / min(estimate) > 2, per=(surface, dimensions))
  L6:
    says: With ε = 0.01, h acts as a learning rate; going from 0.001 to 0.01 at least doubles the estimate.
    cells: epsilon > 0 and h == 0.001
    holds: all(anchor.estimate / estimate >= 2)
    alternative:
      says: h is only a probe size, with ε too.
      holds: all(anchor.estimate / estimate < 1.2)
  L7:
    says: The method is no descent method; off the sphere, with the authors' constants, some step raises the loss.
    cells: surface != 'sphere' and epsilon > 0 and h == 0.01 and not accept
    holds: count(rise_share > 0) >= 3   # of 4
    alternative:
      says: Every step lowers the loss.
      holds: all(rise_share == 0)
  L8:
    says: All the same, those runs remove 99% of the loss in 60 steps.
    cells: surface != 'sphere' and epsilon > 0 and h == 0.01 and not accept
    holds: all(remaining < 0.01)
    alternative:
      says: Some run stalls or wanders, keeping over a tenth of its loss.
      holds: any(remaining > 0.1)
  L9:
    says: The acceptance test removes every rise, but does not help; in at least 2 of 4 runs it ends higher.
    cells: accept
    holds: all(rise_share == 0) and count(delta > 0) >= 2
    thin: 1e-9
    alternative:
      says: It ends lower everywhere.
      holds: all(delta < 0)
