"""The same fits in NumPy, PyTorch and JAX: float32, closed-form gradients, and one set of update rules for all."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import torch

from switchback.experiments.readout import streams

DEFAULTS = {"grade": 1.0, "leg": 1, "beta": 0.9}


def update(xp, method, gradient_at, state, cell, step, draw):
    """One step. `state` is the weights [27, units + 1] and two more arrays of that shape."""
    weights, first, second = state

    def unit(vector):
        return vector / xp.linalg.norm(vector)

    gradient = gradient_at(weights)
    if method == "angle":
        up = unit(gradient)
        probed = unit(gradient_at(weights + cell["h"] * unit(draw - (draw * up).sum() * up)))
        cosine = (probed * up).sum()
        distance = cell["h"] / xp.tan(xp.arctan2(xp.linalg.norm(probed - cosine * up), cosine) + 0.01)
        first = 0.2 * first + 0.8 * distance
        return weights - xp.where(distance < first[0, 0], 2 * distance, distance) * up, first, second
    gradient = gradient * (1 / (xp.linalg.norm(gradient) + 1e-6)).clip(max=1.0)
    if method == "sgd":
        return weights - cell["lr"] * gradient, first, second
    if method == "momentum":
        first = cell["beta"] * first + gradient
        return weights - cell["lr"] * first, first, second
    first = 0.9 * first + 0.1 * gradient
    if method == "adam":
        second = 0.999 * second + 0.001 * gradient * gradient
        scale = xp.sqrt(second / (1 - 0.999 ** (step + 1))) + 1e-8
        return weights - cell["lr"] / (1 - 0.9 ** (step + 1)) * first / scale, first, second
    down = unit(first)
    if method == "straight":
        return weights - cell["stride"] * down, first, second
    second = unit(second - (second * down).sum() * down)
    sideways = (1 - cell["grade"] ** 2) ** 0.5 * (1 - 2 * (step // cell["leg"] % 2))
    return weights - cell["stride"] * (cell["grade"] * down + sideways * second), first, second


class Peer:
    def __init__(self, features, targets, method, cells, seed):
        self.method, self.cells, self.steps = method, [DEFAULTS | cell for cell in cells], 0
        self.stream, self.shape = streams.optimizer_stream(seed), (27, features.shape[1] + 1)
        zeros = np.zeros(self.shape, np.float32)
        self.prepare(features, targets, (zeros, zeros, self.gaussian() if method == "traverse" else zeros))

    def gaussian(self):
        return streams.gaussian(self.stream, self.shape).astype(np.float32)

    def step(self, rows):
        self.advance(rows, self.gaussian() if self.method == "angle" else np.zeros((), np.float32))
        self.steps += 1


class NumPy(Peer):
    """One fit at a time, so each gathers its own batch."""

    xp, convert = np, staticmethod(np.asarray)

    def prepare(self, features, targets, state):
        self.features, self.targets = self.convert(features), self.convert(targets.astype(np.int64))
        self.states = [tuple(map(self.convert, state))] * len(self.cells)
        self.batch = self.convert(np.empty((8192, features.shape[1]), np.float32))

    def gather(self, rows):
        np.take(self.features, rows, axis=0, out=self.batch, mode="clip")  # other modes copy through a buffer

    def gradient(self, targets, weights):
        logits = weights[:, :-1] @ self.batch.T + weights[:, -1:]
        errors = np.exp(logits - logits.max(axis=0))
        errors /= errors.sum(axis=0)
        errors[targets, np.arange(len(targets))] -= 1
        return np.hstack([errors @ self.batch, errors.sum(axis=1, keepdims=True)]) / len(targets)

    def advance(self, rows, draw):
        rows, draw = self.convert(rows), self.convert(draw)
        for index, cell in enumerate(self.cells):
            self.gather(rows)
            gradient_at = partial(self.gradient, self.targets[rows])
            self.states[index] = update(self.xp, self.method, gradient_at, self.states[index], cell, self.steps, draw)

    def weights(self):
        return np.asarray(self.states[0][0]).ravel()


class PyTorch(NumPy):
    xp, convert = torch, staticmethod(torch.from_numpy)

    def gather(self, rows):
        torch.index_select(self.features, 0, rows, out=self.batch)

    def gradient(self, targets, weights):
        errors = torch.softmax(torch.nn.functional.linear(self.batch, weights[:, :-1], weights[:, -1]), dim=1)
        errors[torch.arange(len(targets)), targets] -= 1
        return torch.hstack([errors.T @ self.batch, errors.sum(dim=0)[:, None]]) / len(targets)


def _logits(weights, inputs):
    """[class, row]: under vmap, XLA runs this layout about 1.5 times as fast as [row, class]."""
    return weights[:, :-1] @ inputs.T + weights[:, -1:]


@partial(jax.jit, static_argnums=0)
def _step_all(method, features, targets, rows, states, cells, step, draw):
    inputs, onehot = features[rows], jax.nn.one_hot(targets[rows], 27, axis=0)

    def gradient_at(weights):
        errors = jax.nn.softmax(_logits(weights, inputs), axis=0) - onehot
        return jnp.hstack([errors @ inputs, errors.sum(axis=1, keepdims=True)]) / len(rows)

    return jax.vmap(lambda state, cell: update(jnp, method, gradient_at, state, cell, step, draw))(states, cells)


@jax.jit
def jax_bpc(all_weights, features, targets):
    def bpc(weights):
        chosen = jnp.take_along_axis(jax.nn.log_softmax(_logits(weights, features), axis=0), targets[None], axis=0)
        return -chosen.mean() / math.log(2)

    return jax.vmap(bpc)(all_weights)


class Jax(Peer):
    """jit and vmap over the cells, which share one gathered batch."""

    def prepare(self, features, targets, state):
        self.features, self.targets = jnp.asarray(features), jnp.asarray(targets.astype(np.int32))
        self.states = tuple(jnp.stack([part] * len(self.cells)) for part in state)
        self.columns = {name: jnp.array([float(cell[name]) for cell in self.cells]) for name in self.cells[0]}

    def advance(self, rows, draw):
        arguments = self.features, self.targets, rows, self.states, self.columns, self.steps, draw
        self.states = jax.block_until_ready(_step_all(self.method, *arguments))

    def keep(self, indices):
        self.states, self.columns = jax.tree.map(lambda x: x[np.array(indices, int)], (self.states, self.columns))

    def weights(self):
        return np.asarray(self.states[0][0]).ravel()


def reservoirpy_states(network, symbols, backend):
    """A function that runs reservoirpy over the text, given our weights."""
    from scipy.sparse import csr_array

    from switchback.experiments.readout.reservoir import dense

    matrix = csr_array(dense(network.columns, network.values).astype(np.float32))
    inputs, onehot = network.inputs.T.astype(np.float32), np.eye(27, dtype=np.float32)[symbols]
    if backend == "jax":
        from jax.experimental.sparse import BCOO
        from reservoirpy.jax.nodes import Reservoir

        matrix, inputs, onehot = BCOO.from_scipy_sparse(matrix), jnp.asarray(inputs), jnp.asarray(onehot)
    else:
        from reservoirpy.nodes import Reservoir
    units, activation = network.settings.units, network.settings.activation
    node = Reservoir(units, W=matrix, Win=inputs, bias=0.0, lr=1.0, activation=activation, dtype=np.float32)

    def run():
        if node.initialized:
            node.reset()
        return np.asarray(node.run(onehot), np.float32)

    return run
