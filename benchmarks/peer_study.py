"""The fastest peer pipeline for a frozen traverse study: reservoirpy, then JAX with stopped cells dropped.

python benchmarks/peer_study.py WORKSPACE STUDY OUTPUT.json
"""

import json
import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import peers

from switchback.experiments.readout import corpus as corpora
from switchback.experiments.readout import reservoir, streams
from switchback.experiments.readout.settings import SPLITS
from switchback.storage import locks
from switchback.storage.workspace import Workspace


def fit_all(lock, text, settings, seed):
    corpus, protocol = lock.experiment.corpus, lock.experiment.protocol
    network, splits = reservoir.draw(settings, seed, corpus.classes), {}
    for split in SPLITS:
        symbols = np.frombuffer(text[slice(*protocol.span(corpus, split))], np.uint8).astype(np.int32)
        states = peers.reservoirpy_states(network, symbols[:-1], "jax")()
        splits[split] = jnp.asarray(states[protocol.washout :]), symbols[protocol.washout + 1 :]
    running = lock.cell_ids
    cells = [{k: v for k, v in lock.cells[name].settings.items() if k != "optimizer"} for name in running]
    peer, best = peers.Jax(*splits["train"], "traverse", cells, seed), dict.fromkeys(running, (np.inf, 0, None))
    for epoch in range(protocol.max_epochs):
        for rows in streams.batches(seed, epoch, protocol.train_chars, protocol.batch_size):
            peer.step(rows)
        scores, kept = np.asarray(peers.jax_bpc(peer.states[0], *splits["valid"])), []
        for index, (name, score) in enumerate(zip(running, scores, strict=True)):
            if score < best[name][0]:
                best[name] = float(score), epoch, np.asarray(peer.states[0])[index]
            if score <= protocol.tripwire and epoch - best[name][1] < protocol.patience:
                kept.append(index)
        if not kept:
            break
        if len(kept) < len(running):
            running = [running[index] for index in kept]
            peer.keep(kept)
    scored = {name: entry for name, entry in best.items() if entry[2] is not None}
    tests = peers.jax_bpc(np.stack([entry[2] for entry in scored.values()]), *splits["test"])
    found = zip(scored, tests, strict=True)
    return {f"{seed}/{settings.name}/{name}": [scored[name][0], float(test)] for name, test in found}


if __name__ == "__main__":
    workspace = Workspace(Path(sys.argv[1]))
    lock, results = locks.latest(workspace, sys.argv[2]), {}
    text = corpora.symbols(lock.experiment.corpus, workspace.site)
    for seed in lock.seeds:
        for settings in lock.experiment.features:
            results |= fit_all(lock, text, settings, seed)
    Path(sys.argv[3]).write_text(json.dumps(results))
