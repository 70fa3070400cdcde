import math

import numpy as np
import pytest

from switchback.optimizer import SGD, Adam, Angle, Momentum, Straight, Traverse, dot


def sphere(x):
    return float(x @ x) / 2, x.copy()


def mean_of(optimizer, name):
    total, count = optimizer.notes[name]
    return total / count


def test_dot_matches_exact_summation():
    rng = np.random.default_rng(0)
    for size in (1, 15, 16, 17, 1000):
        a, b = rng.normal(size=(2, size))
        assert dot(a, b) == pytest.approx(math.fsum(a * b), abs=1e-12)
    with pytest.raises(ValueError, match="one length"):
        dot(np.zeros(3), np.zeros(4))


def test_a_misspelled_setting_is_refused():
    with pytest.raises(TypeError, match="Adam has no setting 'beta_1'; did you mean 'beta1'"):
        Adam(3, lr=0.1, beta_1=0.5)
    with pytest.raises(TypeError, match="no setting 'records'"):
        Traverse(3, stride=1, grade=1, leg=1, records=["x"])


def test_straight_steps_by_hand():
    optimizer = Straight(2, stride=0.5)
    first = optimizer.step(np.zeros(2), np.array([3.0, 4.0]))  # clipped to (0.6, 0.8)
    assert first == pytest.approx([-0.3, -0.4])
    second = optimizer.step(first, np.array([-0.54, 0.0]))  # m = (0.054 − 0.054, 0.072)
    assert second == pytest.approx([-0.3, -0.9], abs=1e-6)


def test_traverse_steps_by_hand_and_reverses_after_a_leg():
    optimizer = Traverse(2, stride=1.0, grade=0.6, leg=2)
    optimizer.across = np.array([5.0, 2.0])  # projects to (0, 1)
    path = [np.zeros(2)]
    for _ in range(5):
        path.append(optimizer.step(path[-1], np.array([0.5, 0.0])))
    expected = [[0, 0], [-0.6, -0.8], [-1.2, -1.6], [-1.8, -0.8], [-2.4, 0], [-3.0, -0.8]]
    np.testing.assert_allclose(path, expected, atol=1e-12)


@pytest.mark.parametrize("optimizer", [Straight(3, stride=1), Angle(3), SGD(3, lr=1), Adam(3, lr=1)])
def test_a_zero_gradient_moves_nothing(optimizer):
    assert optimizer.advance(np.ones(3), lambda x: (0.0, np.zeros(3))).tolist() == [1, 1, 1]


@pytest.mark.parametrize("scale", [0.05, 30])  # under and over the clip
@pytest.mark.parametrize(
    ("ours", "settings", "theirs", "their_settings"),
    [
        (SGD, {"lr": 0.1}, "SGD", {"lr": 0.1}),
        (Momentum, {"lr": 0.1, "beta": 0.8}, "SGD", {"lr": 0.1, "momentum": 0.8}),
        (Adam, {"lr": 0.01}, "Adam", {"lr": 0.01}),
        (
            Adam,
            {"lr": 0.1, "beta1": 0.5, "beta2": 0.9, "epsilon": 0.01},
            "Adam",
            {"lr": 0.1, "betas": (0.5, 0.9), "eps": 0.01},
        ),
    ],
)
def test_baselines_match_torch_step_for_step(ours, settings, theirs, their_settings, scale):
    import torch

    rng = np.random.default_rng(1)
    weights = rng.normal(size=40)
    parameter = torch.tensor(weights, requires_grad=True)
    optimizer, oracle = ours(40, **settings), getattr(torch.optim, theirs)([parameter], **their_settings)
    for _ in range(30):
        gradient = scale * (0.1 * weights + rng.normal(size=40))
        parameter.grad = torch.tensor(gradient)
        torch.nn.utils.clip_grad_norm_([parameter], 1.0)
        oracle.step()
        weights = optimizer.step(weights, gradient)
        np.testing.assert_allclose(weights, parameter.detach().numpy(), rtol=0, atol=1e-12)


def test_angle_recovers_the_radius_of_a_sphere():
    optimizer = Angle(2, h=0.2, epsilon=0.0)
    assert optimizer.advance(np.array([2.0, 0.0]), sphere) == pytest.approx([0, 0], abs=1e-12)
    assert math.degrees(mean_of(optimizer, "theta")) == pytest.approx(5.7106, abs=1e-4)
    assert mean_of(optimizer, "distance") == pytest.approx(2)


def test_angle_follows_the_sources_rule_with_its_doubling():
    """In two dimensions a sphere's angle is atan(h/r), whichever way the probe goes."""
    optimizer, point = Angle(2, h=0.05, epsilon=0.02, beta=0.4), np.array([30.0, 0.0])
    position, average, doubled = 30.0, 0.0, 0
    for _ in range(12):
        distance = 0.05 / math.tan(math.atan(0.05 / abs(position)) + 0.02)
        average = 0.4 * average + 0.6 * distance
        doubled += distance < average
        position -= math.copysign(2 * distance if distance < average else distance, position)
        point = optimizer.advance(point, sphere)
        assert point == pytest.approx([position, 0], abs=1e-6)
    assert 0 < doubled < 12
    assert mean_of(optimizer, "epsilon_share") > 0.5


@pytest.mark.parametrize(("dtype", "radius", "tolerance"), [(np.float64, 1e7, 1e-5), (np.float32, 500.0, 0.01)])
def test_angle_resolves_angles_that_arccos_would_round_to_zero(dtype, radius, tolerance):
    assert dtype(math.cos(0.01 / radius / 10)) == 1
    optimizer = Angle(5, h=0.01, epsilon=0.0)
    optimizer.advance(np.full(5, radius / math.sqrt(5)), lambda x: (0.0, x.astype(dtype)))
    assert mean_of(optimizer, "distance") == pytest.approx(radius, rel=tolerance)


@pytest.mark.parametrize(
    ("start", "gradient"),
    [
        ([3.0], lambda x: x),  # one dimension
        ([3.0, 0.0], lambda x: np.array([1, 1e-9 * x[1]], np.float32)),  # an angle below float32's resolution
        ([3.0, 0.0], lambda x: np.array([1.0, 0.0]) * (math.nan if x[1] else 1)),
        ([3.0, 0.0], lambda x: np.array([0.0 if x[1] else 1.0, 0.0])),
    ],
)
def test_angle_steps_by_h_when_it_cannot_measure(start, gradient):
    optimizer = Angle(len(start), h=0.25, epsilon=0.0)
    assert optimizer.advance(np.array(start), lambda x: (0.0, gradient(x)))[0] == 2.75
    assert mean_of(optimizer, "unmeasured_share") == 1


def test_angle_survives_gradients_whose_square_underflows_and_reports_those_that_are_not_finite():
    moved = Angle(2, h=0.2, epsilon=0.0).advance(np.array([2.0, 0.0]), lambda x: (0.0, x * 1e-200))
    assert moved == pytest.approx([0, 0], abs=1e-9)
    assert np.isnan(Angle(2).advance(np.ones(2), lambda x: (0.0, x * math.inf))).all()


def test_angle_stays_put_where_the_formula_points_uphill():
    optimizer = Angle(2, h=1.0, epsilon=0.1)
    assert optimizer.advance(np.array([0.01, 0.0]), sphere).tolist() == [0.01, 0.0]
    assert mean_of(optimizer, "obtuse_share") == 1


def test_angle_safeguards():
    assert Angle(2, epsilon=0.0, max_distance=0.5).advance(np.array([2.0, 0.0]), sphere) == pytest.approx([1.5, 0])

    def steep(x):
        return float(100 * x[0] ** 2 + x[1] ** 2) / 2, x * [100, 1]

    start, guarded = np.array([1.0, 0.0]), Angle(2, epsilon=0.0, accept=True)
    assert Angle(2, epsilon=0.0).advance(start, steep)[0] == pytest.approx(-99)
    assert guarded.advance(start, steep).tolist() == [1, 0]
    assert mean_of(guarded, "rejected_share") == 1
