"""The fastest peer pipeline for a frozen traverse study: reservoirpy, then JAX with stopped cells dropped.

python benchmarks/peer_study.py WORKSPACE STUDY OUTPUT.json
"""

import json
import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import peers

from switchback.experiments.readout import reservoir
from switchback.experiments.readout import streams
from switchback.pipeline.corpus_text import corpus_text
from switchback.storage import locks as versions
from switchback.experiments.readout.settings import ALPHABET, SPLITS
from switchback.storage.workspace import Workspace


def fit_all(lock, text, settings, seed):
    corpus, protocol, network = lock.readout.corpus, lock.readout.protocol, reservoir.draw(settings, seed)
    splits = {}
    for split in SPLITS:
        piece = text[slice(*protocol.span(corpus, split))].translate(bytes.maketrans(ALPHABET, bytes(range(27))))
        symbols = np.frombuffer(piece, np.uint8).astype(np.int32)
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
    return {f"{settings.name}/{name}": [scored[name][0], float(test)] for name, test in zip(scored, tests, strict=True)}


if __name__ == "__main__":
    workspace = Workspace(Path(sys.argv[1]))
    lock, results = versions.latest(workspace, sys.argv[2]), {}
    for settings in lock.readout.features:
        results |= fit_all(lock, corpus_text(workspace, lock.readout.corpus), settings, lock.seeds[0])
    Path(sys.argv[3]).write_text(json.dumps(results))
