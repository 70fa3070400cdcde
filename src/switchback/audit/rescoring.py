"""Scoring cached weights again in plain float64: one character at a time, with NumPy's own tanh, exp and log."""

from pathlib import Path
from typing import Any

import numpy as np

from switchback.audit.evidence import Evidence, Findings
from switchback.model.errors import InputError
from switchback.experiments.readout import corpus as corpora
from switchback.storage.cache import Cache
from switchback.experiments.readout.settings import ALPHABET, Corpus, FeatureSet
from switchback.storage.workspace import Workspace

TOLERANCE = 1e-5  # bits; the fits themselves compute in float32
CHUNK = 4096


class _NoCorpusError(InputError):
    pass


def _no_download(_: Path) -> Path:
    raise _NoCorpusError


def rescore(workspace: Workspace, evidence: Evidence, findings: Findings) -> dict[str, Any] | None:
    """None if the corpus or all of the weights are not at hand."""
    cache, groups = Cache(workspace.cache_folder, 0), dict[tuple[int, str], dict[str, np.ndarray]]()
    for fit, (seed, features, _) in evidence.fits.items():
        digest = evidence.provenance["fits"].get(fit, {}).get("weights_sha256", "")
        if weights := cache.load_weights(digest):
            groups.setdefault((seed, features), {})[fit] = np.frombuffer(weights, np.float32)
    if not groups:
        return None
    corpus = Corpus(**evidence.experiment["corpus"])
    try:
        text = corpora.obtain(corpus, workspace.root, workspace.corpus_file, cache.folder, _no_download)
    except _NoCorpusError:
        return None
    protocol, gaps = evidence.experiment["protocol"], []
    for (seed, name), weights_of in groups.items():
        settings = next(FeatureSet(**entry) for entry in evidence.experiment["features"] if entry["name"] == name)
        for split, column, start in (("valid", "val_bpc", corpus.valid_start), ("test", "test_bpc", corpus.test_start)):
            piece = text[start : start + protocol["washout"] + protocol[f"{split}_chars"] + 1]
            scores = _bits_per_character(settings, seed, piece, protocol["washout"], list(weights_of.values()))
            for fit, score in zip(weights_of, scores, strict=True):
                recorded = float(evidence.row(fit).get(column) or "inf")
                gaps.append(abs(score - recorded))
                findings.check(
                    "rescoring", gaps[-1] < TOLERANCE, f"{fit}: {column} is {recorded}; its weights give {score}"
                )
    return {"fits": len(gaps) // 2, "largest_difference": float(f"{min(max(gaps), 1e300):.2g}")}


def _bits_per_character(
    settings: FeatureSet, seed: int, text: bytes, washout: int, weights: list[np.ndarray]
) -> list[float]:
    from scipy.sparse import csr_array

    from switchback.experiments.readout.reservoir import dense, draw

    network, leak = draw(settings, seed), settings.leak_rate
    recurrent = csr_array(dense(network.columns, network.values))
    squash = np.tanh if settings.activation == "tanh" else np.positive
    symbols = np.array([ALPHABET.index(character) for character in text])
    readouts = np.concatenate([vector.astype(np.float64).reshape(len(ALPHABET), -1) for vector in weights])
    state, nats = np.zeros(settings.units), np.zeros(len(weights))
    for first in range(0, len(symbols) - 1, CHUNK):
        positions = np.arange(first, min(first + CHUNK, len(symbols) - 1))
        states = np.empty((len(positions), settings.units))
        for row, symbol in enumerate(symbols[positions]):
            fresh = squash(recurrent @ state + network.inputs[symbol])
            state = states[row] = fresh if leak == 1 else (1 - leak) * state + leak * fresh
        used = positions >= washout
        stored = states[used].astype(np.float32).astype(settings.storage).astype(np.float64)
        logits = (stored @ readouts[:, :-1].T + readouts[:, -1]).reshape(-1, len(weights), len(ALPHABET))
        logits -= logits.max(axis=2, keepdims=True)
        right = logits[np.arange(len(logits)), :, symbols[positions[used] + 1]]
        nats += (np.log(np.exp(logits).sum(axis=2)) - right).sum(axis=0)
    return (nats / (len(symbols) - 1 - washout) / np.log(2)).tolist()
