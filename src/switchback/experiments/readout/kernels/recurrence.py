"""The reservoir's recurrence in float64, for LANES stretches of text at once, one in each vector lane."""

import numpy as np

from switchback.experiments.readout.kernels.compiler import kernel
from switchback.experiments.readout.kernels.elementary import tanh
from switchback.experiments.readout.kernels.simd import eight, fma, load, load_transposed, store

LANES = 8


@kernel
def advance(
    symbols: np.ndarray,
    start: int,
    spacing: int,
    steps: int,
    reservoir: tuple[np.ndarray, np.ndarray, np.ndarray, float, bool],
    state: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray],
    out: np.ndarray,
    washout: int,
) -> None:
    """Move `state` [width, LANES] on by `steps` characters from start + lane·spacing.

    The state after character t goes to row t − washout of `out`, where there is such a row. `inputs` has a
    last row of zeros for positions outside the text, so a lane that starts before it stays at zero.
    """
    columns, values, inputs, leak_rate, squash = reservoir
    drive, input_starts = scratch
    width, connections = columns.shape
    for step in range(steps):
        for lane in range(LANES):
            position = start + lane * spacing + step
            input_starts[lane] = (symbols[position] if 0 <= position < symbols.size else len(inputs) - 1) * width
        for first in range(0, width, 8):
            by_unit = load_transposed(inputs, eight(input_starts, 0), first)
            for index in range(8):
                store(drive, (first + index) * LANES, by_unit[index])
        for unit in range(0, width, 4):  # four sums at once hide the latency of each
            p, q = load(drive, unit * LANES, LANES), load(drive, (unit + 1) * LANES, LANES)
            r, s = load(drive, (unit + 2) * LANES, LANES), load(drive, (unit + 3) * LANES, LANES)
            for link in range(connections):
                p = fma(load(state, columns[unit, link], LANES), values[unit, link], p)
                q = fma(load(state, columns[unit + 1, link], LANES), values[unit + 1, link], q)
                r = fma(load(state, columns[unit + 2, link], LANES), values[unit + 2, link], r)
                s = fma(load(state, columns[unit + 3, link], LANES), values[unit + 3, link], s)
            store(drive, unit * LANES, p)
            store(drive, (unit + 1) * LANES, q)
            store(drive, (unit + 2) * LANES, r)
            store(drive, (unit + 3) * LANES, s)
        for at in range(0, width * LANES, 32):
            fresh = load(drive, at, 32)
            if squash:
                fresh = tanh(fresh)
            store(state, at, fma(fresh, leak_rate, load(state, at, 32) * (1.0 - leak_rate)))
        if out.size:
            for first in range(0, width, 8):
                by_lane = load_transposed(state, (0, 8, 16, 24, 32, 40, 48, 56), first * LANES)
                for lane in range(LANES):
                    row = start + lane * spacing + step - washout
                    if 0 <= row < out.shape[0]:
                        store(out, row * width + first, by_lane[lane])
