"""An echo state network: its weights, and its states over a text."""

import hashlib
from dataclasses import dataclass

import numpy as np

from switchback.experiments.readout import streams
from switchback.experiments.readout.gradients import Split, aligned_zeros, as_kernel_input
from switchback.experiments.readout.kernels.recurrence import LANES, advance
from switchback.experiments.readout.kernels.threads import ThreadPool
from switchback.experiments.readout.settings import SPLITS, Corpus, FeatureSet, Protocol
from switchback.model.errors import InputError

FIRST_WARM_UP = 256
STRETCH_PER_WARM_UP = 16
SEAM_TOLERANCE = 1e-13  # near rounding error, so a stretch starts as well as a sequential run would


@dataclass(frozen=True)
class Reservoir:
    """x ← (1 − a)·x + a·f(W x + inputs[symbol]), with W[i, columns[i, j]] = values[i, j]."""

    settings: FeatureSet
    columns: np.ndarray  # [units, connections]
    values: np.ndarray  # [units, connections]
    inputs: np.ndarray  # [symbol, units]

    def digest(self) -> str:
        return hashlib.sha256(self.columns.tobytes() + self.values.tobytes() + self.inputs.tobytes()).hexdigest()


def dense(columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    matrix = np.zeros((len(columns), len(columns)))
    np.put_along_axis(matrix, columns, values, axis=1)
    return matrix


def draw(settings: FeatureSet, seed: int, classes: int) -> Reservoir:
    return Reservoir(settings, *_draw_recurrence(settings, seed), _draw_inputs(settings, seed, classes))


def _draw_recurrence(settings: FeatureSet, seed: int) -> tuple[np.ndarray, np.ndarray]:
    units = settings.units
    if settings.recurrence == "shift":
        return np.roll(np.arange(units), 1)[:, None], np.full((units, 1), float(settings.radius))
    stream = streams.recurrent_stream(seed)
    connections = min(settings.connections, units)
    columns = np.sort([stream.choice(units, connections, replace=False) for _ in range(units)], axis=1)
    values = streams.gaussian(stream, columns.shape)
    # Dense, because sparse solvers start at random; rounded, because LAPACK's last bits vary by machine.
    radius = float(f"{np.abs(np.linalg.eigvals(dense(columns, values))).max():.7g}")
    return columns, values * (settings.radius / radius)


def _draw_inputs(settings: FeatureSet, seed: int, classes: int) -> np.ndarray:
    stream, shape = streams.input_stream(seed), (classes, settings.units)
    if settings.inputs == "uniform":
        return (2 * stream.random(shape) - 1) * settings.input_scale
    weights = (2.0 * stream.integers(2, size=shape) - 1) * settings.input_scale
    if settings.inputs == "one-symbol":
        weights *= np.arange(classes)[:, None] == stream.integers(classes, size=settings.units)
    return weights


def splits(matrix: np.ndarray, symbols: bytes, corpus: Corpus, protocol: Protocol) -> dict[str, Split]:
    """A matrix's rows by split. Each row's target is the character after the one that led to it."""
    parts = np.split(matrix, np.cumsum([protocol.rows(split) for split in SPLITS])[:-1])
    return {
        split: Split(part, _piece(symbols, protocol.span(corpus, split))[protocol.washout + 1 :])
        for split, part in zip(SPLITS, parts, strict=True)
    }


def write_splits(
    reservoir: Reservoir, matrix: np.ndarray, symbols: bytes, corpus: Corpus, protocol: Protocol, pool: ThreadPool
) -> None:
    for name, split in splits(matrix, symbols, corpus, protocol).items():
        write_states(reservoir, _piece(symbols, protocol.span(corpus, name)), protocol.washout, split.features, pool)


def _piece(symbols: bytes, span: tuple[int, int]) -> np.ndarray:
    return np.frombuffer(bytearray(symbols[slice(*span)]), np.uint8)


def write_states(reservoir: Reservoir, symbols: np.ndarray, washout: int, out: np.ndarray, pool: ThreadPool) -> None:
    """Fill `out` [rows, width] with the states after symbols[washout:], starting from zero.

    Stretches of text run side by side, each from zero a warm-up before its start. That is right only if the
    reservoir forgets, so each stretch must begin in the state in which the one before it ended. If one does
    not, the warm-up grows, until in the end a single stretch holds the whole text.
    """
    warm_up = FIRST_WARM_UP
    while not _write_stretches(reservoir, symbols[: washout + len(out)], washout, out, warm_up, pool):
        warm_up *= 4


def _write_stretches(
    reservoir: Reservoir, symbols: np.ndarray, washout: int, out: np.ndarray, warm_up: int, pool: ThreadPool
) -> bool:
    settings = reservoir.settings
    stretch = min(warm_up * STRETCH_PER_WARM_UP, len(symbols))
    stretches = -(-len(symbols) // stretch)
    padding = settings.width - settings.units
    packed = (
        np.pad(reservoir.columns * LANES, ((0, padding), (0, 0))),
        np.pad(reservoir.values, ((0, padding), (0, 0))),
        np.pad(reservoir.inputs, ((0, 1), (0, padding))),
        float(settings.leak_rate),
        settings.activation == "tanh",
    )
    stored = as_kernel_input(out)
    begins, ends = np.zeros((2, stretches + LANES, settings.width))
    broken: list[int] = []

    def seams_hold(first: int, last: int) -> bool:
        before, after = ends[first : last - 1], begins[first + 1 : last]
        return bool((np.abs(before - after) <= SEAM_TOLERANCE * np.abs(before).max(initial=1.0)).all())

    def run(first: int) -> None:
        if broken:
            return
        state, drive = aligned_zeros((2, settings.width, LANES), np.float64)
        scratch, start = (drive, np.empty(LANES, np.int64)), first * stretch
        if stretches > 1:
            advance(symbols, start - warm_up, stretch, warm_up, packed, state, scratch, stored[:0], washout)
        begins[first : first + LANES] = state.T
        advance(symbols, start, stretch, stretch, packed, state, scratch, stored, washout)
        ends[first : first + LANES] = state.T
        last = min(first + LANES, stretches)
        # tanh stays within ±1, but a linear reservoir can outgrow the storage type.
        if settings.activation == "identity":
            _refuse_overflow(settings, out[max(start - washout, 0) : max(last * stretch - washout, 0)])
        if not seams_hold(first, last):
            broken.append(first)

    pool.each(run, range(0, stretches, LANES))
    return not broken and seams_hold(0, stretches)


def _refuse_overflow(settings: FeatureSet, states: np.ndarray) -> None:
    # As integers, since NumPy's float16 loops are slow: infinities and NaNs are the largest bit patterns.
    for kind, infinity in (("i", np.inf), ("u", -np.inf)):
        bits = f"{kind}{states.itemsize}"
        if states.size and states.view(bits).max() >= np.array(infinity, states.dtype).view(bits):
            raise InputError(
                f"the states of feature set '{settings.name}' overflow {settings.storage}: "
                "a linear reservoir needs a radius below 1 and a moderate input_scale"
            )
