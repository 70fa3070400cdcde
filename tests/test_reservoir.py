import numpy as np
import pytest

from switchback.experiments.readout import reservoir
from switchback.experiments.readout.kernels.threads import ThreadPool
from switchback.experiments.readout.settings import FeatureSet
from switchback.model.errors import InputError

SYMBOLS = np.random.default_rng(0).integers(27, size=45_000).astype(np.uint8)


def feature_set(**changes):
    settings = {"units": 24, "activation": "tanh", "recurrence": "sparse", "radius": 0.8, "inputs": "uniform"}
    return FeatureSet(name="f", **settings | {"input_scale": 1} | changes)


def states(network, washout=300, threads=2, symbols=SYMBOLS):
    """In float64: what the recurrence gives before storage."""
    out = np.zeros((len(symbols) - washout - 1, network.settings.width))
    reservoir.write_states(network, symbols, washout, out, ThreadPool(threads))
    assert not out[:, network.settings.units :].any()
    return out[:, : network.settings.units]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"activation": "identity", "recurrence": "shift", "radius": 0.95, "inputs": "signs", "input_scale": 0.63},
        {"activation": "identity", "radius": 0.95, "inputs": "one-symbol", "input_scale": 5.5, "units": 33},
        {"leak_rate": 0.01},  # these forget too slowly for any fixed warm-up
        {"activation": "identity", "recurrence": "shift", "radius": 0.9995},
        {"activation": "identity", "recurrence": "shift", "radius": 1, "leak_rate": 0.5},  # never forgets
    ],
)
def test_parallel_stretches_agree_with_reservoirpy(changes):
    from reservoirpy.nodes import Reservoir

    settings = feature_set(**changes)
    network = reservoir.draw(settings, 3, 27)
    oracle = Reservoir(
        W=reservoir.dense(network.columns, network.values),
        Win=network.inputs.T,
        bias=np.zeros(settings.units),
        lr=settings.leak_rate,
        activation=settings.activation,
    )
    np.testing.assert_allclose(states(network), oracle.run(np.eye(27)[SYMBOLS])[300:-1], rtol=0, atol=1e-8)


def test_a_chaotic_reservoir_runs_as_one_stretch(monkeypatch):
    """No oracle can follow chaos, since rounding differences grow; our own sequential run can."""
    network = reservoir.draw(feature_set(radius=5, units=64, input_scale=0.1), 3, 27)
    parallel = states(network, symbols=SYMBOLS[:12_000])
    assert np.abs(parallel[5000:5100] - states(network, symbols=SYMBOLS[1000:7000])[4000:4100]).max() > 0.5
    monkeypatch.setattr(reservoir, "FIRST_WARM_UP", 12_000)
    assert np.array_equal(parallel, states(network, symbols=SYMBOLS[:12_000]))


def test_states_do_not_depend_on_threads():
    network = reservoir.draw(feature_set(), 3, 27)
    assert np.array_equal(states(network, threads=1), states(network, threads=3))


def test_weights_follow_the_protocol():
    network = reservoir.draw(feature_set(units=100), 1, 27)
    matrix = reservoir.dense(network.columns, network.values)
    assert set(np.count_nonzero(matrix, axis=1)) == {10}
    assert np.abs(np.linalg.eigvals(matrix)).max() == pytest.approx(0.8, abs=1e-6)
    assert (
        network.digest()
        == reservoir.draw(network.settings, 1, 27).digest()
        != reservoir.draw(network.settings, 2, 27).digest()
    )
    shift = reservoir.draw(feature_set(recurrence="shift", units=4, inputs="signs", input_scale=0.63), 1, 27)
    assert (reservoir.dense(shift.columns, shift.values) @ [1, 2, 3, 4]).tolist() == pytest.approx([3.2, 0.8, 1.6, 2.4])
    assert set(shift.inputs.ravel()) == {-0.63, 0.63}


def test_states_that_overflow_their_storage_are_refused():
    network = reservoir.draw(feature_set(activation="identity", radius=1.5), 3, 27)
    with pytest.raises(InputError, match="overflow float16"):
        reservoir.write_states(network, SYMBOLS, 0, np.zeros((500, 32), np.float16), ThreadPool(1))
