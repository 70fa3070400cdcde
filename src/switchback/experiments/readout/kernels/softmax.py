"""Loss and gradient of many softmax readouts over one pass of the same rows of features.

Rows go through in tiles of BLOCK. Each piece of a tile is unpacked once, into the level-1 cache, and then
multiplied with every cell. A cell's numbers never meet another's.

    weights   [cell, unit block, class, BLOCK] float32, and biases [cell, class]
    logits    [cell, class, BLOCK rows], overwritten by the errors p − onehot
    partials  [shard, cell, unit panel + 1, class, LANES]; the last panel holds the bias's

The classes are padded to a multiple of 3. The padding's weights are zero, so its logits and errors are too.
"""

import numpy as np

from switchback.experiments.readout.kernels.compiler import helper, kernel
from switchback.experiments.readout.kernels.elementary import exp_of_negative, log_of_sum
from switchback.experiments.readout.kernels.product import BLOCK, multiply
from switchback.experiments.readout.kernels.simd import at_least, eight, filled, load, load_transposed, prefetch, store
from switchback.experiments.readout.kernels.threads import doubles_at, fetch_add, wait_for
from switchback.experiments.readout.kernels.updates import NO_RULE, update
from switchback.experiments.readout.settings import PADDING

LANES = PADDING
_TAKEN, _FINISHED, _SUPERSEDED, COUNTERS = range(4)  # then one for each cell, of its pieces collected


@helper
def _unpack_transposed(
    features: np.ndarray, starts: np.ndarray, row: int, unit: int, depth: int, panel: np.ndarray
) -> None:
    for lane in range(0, LANES, 8):
        rows = eight(starts, row + lane)
        for k in range(unit, unit + depth, 8):
            columns = load_transposed(features, rows, k)
            for index in range(8):
                store(panel, (k - unit + index) * LANES + lane, columns[index])


@helper
def _locate(rows: np.ndarray, first: int, width: int, starts: np.ndarray) -> None:
    """Where each row of this tile and of the next begins. Past the end, the last row stands in."""
    for index in range(2 * BLOCK):
        starts[index] = rows[min(first + index, rows.size - 1)] * width


@helper
def _forward(
    features: np.ndarray,
    starts: np.ndarray,
    count: int,
    weights: np.ndarray,
    biases: np.ndarray,
    logits: np.ndarray,
    panel: np.ndarray,
) -> None:
    (cells, padded), width = biases.shape, features.shape[1]
    blocks, slab = (width + BLOCK - 1) // BLOCK, padded * BLOCK
    for cell in range(cells):
        for symbol in range(padded):
            bias = filled(load(panel, 0, LANES), biases[cell, symbol])
            for row in range(0, BLOCK, LANES):
                store(logits, cell * slab + symbol * BLOCK + row, bias)
    for block in range(blocks):
        depth = min(BLOCK, width - block * BLOCK)
        for row in range(0, count, LANES):
            _unpack_transposed(features, starts, row, block * BLOCK, depth, panel)
            for cell in range(cells):
                weights_at = (cell * blocks + block) * slab
                multiply(weights, weights_at, padded, panel, depth, logits, cell * slab + row, BLOCK)


@helper
def _softmax(logits: np.ndarray, at: int, count: int, classes: int, normalisers: np.ndarray) -> None:
    """Turn one cell's logits into probabilities, leaving each row's largest logit, then its sum of exps."""
    for row in range(0, count, LANES):
        first, end = at + row, at + row + classes * BLOCK
        largest = load(logits, first, LANES)
        for place in range(first + BLOCK, end, BLOCK):
            largest = at_least(load(logits, place, LANES), largest)
        total = filled(largest, 0.0)
        for place in range(first, end, BLOCK):
            exponential = exp_of_negative(load(logits, place, LANES) - largest)
            store(logits, place, exponential)
            total = total + exponential
        store(normalisers, row, largest)
        store(normalisers, BLOCK + row, total)
        scale = 1.0 / total
        for place in range(first, end, BLOCK):
            store(logits, place, load(logits, place, LANES) * scale)


@helper
def _backward(
    features: np.ndarray,
    starts: np.ndarray,
    count: int,
    errors: np.ndarray,
    partials: np.ndarray,
    panel: np.ndarray,
) -> None:
    cells, panels, padded = partials.shape[:3]
    slab = padded * BLOCK
    for at in range(0, cells * slab, BLOCK):
        for row in range(count, BLOCK):
            errors[at + row] = 0.0
    for index in range(panels - 1):
        unit = index * LANES
        for row in range(BLOCK):
            store(panel, row * LANES, load(features, starts[row] + unit, LANES))
        upcoming = BLOCK
        for cell in range(cells):
            for symbol in range(0, padded, 9):
                # The next tile's rows are scattered in memory: fetch a few between multiplications.
                for _ in range(min(43, 2 * BLOCK - upcoming)):
                    prefetch(features, starts[upcoming] + unit)
                    if features.itemsize == 4:
                        prefetch(features, starts[upcoming] + unit + LANES // 2)
                    upcoming += 1
                out_at = ((cell * panels + index) * padded + symbol) * LANES
                rows = min(9, padded - symbol)
                multiply(errors, cell * slab + symbol * BLOCK, rows, panel, BLOCK, partials, out_at, LANES)
    for cell in range(cells):
        for symbol in range(padded):
            at, out_at = (cell * slab + symbol * BLOCK, ((cell * panels + panels - 1) * padded + symbol) * LANES)
            for row in range(0, BLOCK, LANES):
                store(partials, out_at, load(partials, out_at, LANES) + load(errors, at + row, LANES))


@helper
def _sweep(
    features: np.ndarray,
    targets: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    classes: int,
    losses: np.ndarray,
    partials: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Sum each cell's loss in nats, and its gradient, over `rows`. An empty output is not computed."""
    starts, logits, panel, normalisers = scratch
    for at in range(0, partials.size, LANES):
        store(partials, at, filled(load(panel, 0, LANES), 0.0))
    for first in range(0, rows.size, BLOCK):
        count = min(BLOCK, rows.size - first)
        _locate(rows, first, features.shape[1], starts)
        _forward(features, starts, count, weights, biases, logits, panel)
        for row in range(count):
            starts[2 * BLOCK + row] = targets[rows[first + row]] * BLOCK + row
        for cell in range(biases.shape[0]):
            at = cell * biases.shape[1] * BLOCK
            if losses.size:
                for row in range(count):
                    normalisers[2 * BLOCK + row] = logits[at + starts[2 * BLOCK + row]]
            _softmax(logits, at, count, classes, normalisers)
            if losses.size:
                tile_loss = 0.0
                for row in range(count):
                    gap = np.float64(normalisers[row]) - np.float64(normalisers[2 * BLOCK + row])
                    tile_loss += gap + log_of_sum(np.float64(normalisers[BLOCK + row]))
                losses[cell] += tile_loss
            for row in range(count):
                logits[at + starts[2 * BLOCK + row]] -= np.float32(1.0)
        if partials.size:
            _backward(features, starts, count, logits, partials, panel)


@helper
def _pack(vector: np.ndarray, symbols: range, units: int, weights: np.ndarray, biases: np.ndarray) -> None:
    """Lay out one cell's vector, [class, units + 1] with the bias last, as `_sweep` reads it."""
    slab, whole = biases.size * BLOCK, units - units % LANES
    for symbol in symbols:
        at = symbol * (units + 1)
        for unit in range(0, whole, LANES):
            store(weights, unit // BLOCK * slab + symbol * BLOCK + unit % BLOCK, load(vector, at + unit, LANES))
        for unit in range(whole, units):
            weights[unit // BLOCK * slab + symbol * BLOCK + unit % BLOCK] = vector[at + unit]
        biases[symbol] = vector[at + units]


@helper
def _collect(
    partials: np.ndarray, cell: int, symbols: range, scale: float, gradient: np.ndarray, units: int, lanes: np.ndarray
) -> None:
    """Add one cell's shards in order, and scale the sum into a vector laid out as `_pack` takes it."""
    shards, cells, panels, padded = partials.shape[:4]
    for index in range(panels):
        for symbol in symbols:
            at = ((cell * panels + index) * padded + symbol) * LANES
            total = load(partials, at, LANES)
            for shard in range(1, shards):
                total = total + load(partials, shard * cells * panels * padded * LANES + at, LANES)
            store(lanes, 0, total)
            out_at = symbol * (units + 1) + index * LANES
            if index == panels - 1:
                bias = 0.0
                for lane in range(LANES):
                    bias += lanes[lane]
                gradient[symbol * (units + 1) + units] = bias * scale
            elif (index + 1) * LANES <= units:
                store(gradient, out_at, load(lanes, 0, LANES) * scale)
            else:
                for lane in range(units - index * LANES):
                    gradient[out_at + lane] = lanes[lane] * scale


@kernel
def share(
    data: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    readouts: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int, int],
    outputs: tuple[np.ndarray, np.ndarray, np.ndarray],
    plan: tuple[int, int, np.ndarray, np.ndarray],
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    linger: int,
) -> None:
    """One thread's share of a pass over rows cut at `edges`. Every thread calls it, and takes tasks until none is left.

    The vectors at `addresses` are packed, in pieces; each part of the rows is swept for each group of cells; and the
    gradients, if wanted, are collected in pieces and any `updates` made. With no `linger`, it returns once every task
    is finished. Otherwise it looks out for the next pass that many times.
    """
    (features, targets, rows, edges), (addresses, updates, weights, biases, classes, units) = data, readouts
    (losses, partials, gradients), (groups, pieces, counters, previous) = outputs, plan
    cells, size = len(addresses), classes * (units + 1)
    packed = cells * pieces
    swept = packed + (edges.size - 1) * groups
    tasks = swept + len(gradients) * pieces
    fetch_add(previous, _SUPERSEDED, 1)
    task = fetch_add(counters, _TAKEN, 1)
    while task < tasks:
        if packed <= task < swept:
            wait_for(counters, _FINISHED, packed, -1)
            part, group = divmod(task - packed, groups)
            first, last = group * cells // groups, (group + 1) * cells // groups
            own_rows, own_losses = rows[edges[part] : edges[part + 1]], losses[part, first:last]
            own_partials = partials[part, first:last] if gradients.size else partials[0, :0]
            _sweep(
                features, targets, own_rows, weights[first:last], biases[first:last], classes, own_losses,
                own_partials, scratch[:4],
            )  # fmt: skip
        else:
            cell, piece = divmod(task if task < packed else task - swept, pieces)
            symbols = range(piece * classes // pieces, (piece + 1) * classes // pieces)
            vector = doubles_at(addresses[cell, 0], size)
            if task < packed:
                _pack(vector, symbols, units, weights[cell], biases[cell])
            else:
                wait_for(counters, _FINISHED, swept, -1)
                _collect(partials, cell, symbols, 1 / rows.size, gradients[cell], units, scratch[4])
                if updates[cell, 0] != NO_RULE and fetch_add(counters, COUNTERS + cell, 1) == pieces - 1:
                    first_state, second_state = (
                        doubles_at(addresses[cell, 1], size),
                        doubles_at(addresses[cell, 2], size),
                    )
                    update(updates[cell], vector, gradients[cell], first_state, second_state, scratch[4])
        fetch_add(counters, _FINISHED, 1)
        task = fetch_add(counters, _TAKEN, 1)
    if linger:
        wait_for(counters, _SUPERSEDED, 1, linger)
    else:
        wait_for(counters, _FINISHED, tasks, -1)
