"""What only a readout's record allows: each score and stopping epoch from its trace, and from its weights."""

import itertools
import math
from typing import TYPE_CHECKING, Any, cast

from switchback.audit.design import Design
from switchback.audit.evidence import Evidence, Notes
from switchback.audit.uncertainty import blocks_of
from switchback.model.audit import Rescoring
from switchback.model.lock import Lock
from switchback.model.outcome import Fit
from switchback.storage.cache import Cache

if TYPE_CHECKING:
    from switchback.experiments.readout.settings import Corpus, FeatureSet, Protocol

    class Readout:
        """The frozen fields of that experiment, whose own module uses the judge's expressions."""

        corpus: Corpus
        protocol: Protocol
        features: list[FeatureSet]


LARGE_REBOUND = 0.05  # bits
RECENT_EPOCHS = 5
TOLERANCE = 1e-5  # bits; the fits themselves compute in float32
CHUNK = 4096
_SCORES = {"valid": "val_bpc", "test": "test_bpc"}


def readout_of(lock: Lock) -> "Readout | None":
    """By name, so that the audit of another kind of experiment need not import this one."""
    return cast("Readout", lock.experiment) if lock.experiment.kind == "readout" else None


def beside_delta(lock: Lock) -> list[str]:
    """Outcomes that qualify a Δ, and so are shown next to it."""
    return ["swing", "rebound"] if readout_of(lock) else []


def check(design: Design, notes: Notes) -> None:
    evidence = design.evidence
    if not (readout := readout_of(design.lock)):
        return
    for name, values in design.cells.items():
        for column, due in _from_the_paper(values).items():
            agrees = math.isclose(values[column], due, rel_tol=1e-9, abs_tol=1e-12)
            notes.check("derived", agrees, f"{name}: the lock's {column} is {values[column]}, not {due}")
    protocol, blocks = readout.protocol.model_dump(), {split: blocks_of(evidence.record, split) for split in _SCORES}
    for fit in evidence.rows:
        if evidence.row(fit)["status"] != "failed" and _check_trace(design, fit, protocol, notes):
            for split, name in _SCORES.items():
                _check_blocks(evidence, fit, name, blocks[split].get(fit, []), protocol[f"{split}_chars"], notes)
    _check_grade_one(design, notes)


def _from_the_paper(values: dict[str, Any]) -> dict[str, float]:
    """The whitepaper's §2, in case the formulas in the lock are themselves wrong."""
    if values["optimizer"] not in ("straight", "traverse"):
        return {}
    stride, grade, leg = values["stride"], values["grade"], values.get("leg", 0)
    amplitude = stride * leg * math.sqrt((1 - grade) * (1 + grade))
    return {"eta_eff": stride * grade, "amplitude": amplitude, "aspect": amplitude / (stride * grade)}


def _stop(trace: list[float], gradients: list[int], rules: dict[str, Any]) -> tuple[int, str]:
    lowest, stale = math.inf, 0
    for epoch, (bpc, spent) in enumerate(zip(trace, gradients, strict=True), 1):
        lowest, stale = (bpc, 0) if bpc < lowest else (lowest, stale + 1)
        reasons = {
            "tripwire": not bpc <= rules["tripwire"],
            "patience": stale == rules["patience"],
            "max_gradients": spent == rules["max_gradients"],
            "max_epochs": epoch == rules["max_epochs"],
        }
        for reason in (reason for reason, applies in reasons.items() if applies):
            return epoch, reason
    return len(trace) + 1, "no rule"


def _check_trace(design: Design, fit: Fit, protocol: dict[str, Any], notes: Notes) -> bool:
    """Returns whether the fit has scores."""
    row, entries = design.evidence.row(fit), design.evidence.traces.get(fit, [])
    in_order = [entry["epoch"] for entry in entries] == [str(epoch + 1) for epoch in range(len(entries))]
    if not notes.check("completeness", entries and in_order, f"{fit}: its trace is missing or has gaps"):
        return False
    trace, gradients = [float(entry["val_bpc"]) for entry in entries], [int(entry["gradients"]) for entry in entries]
    epoch, reason = _stop(trace, gradients, protocol | design.lock.cells[fit.cell].settings)
    notes.check(
        "stopping",
        (str(epoch), epoch, reason) == (row["epochs"], len(trace), row["stopped"]),
        f"{fit}: recorded as stopped by {row['stopped']} at epoch {row['epochs']}; its trace gives {reason} at {epoch}",
    )
    status = "diverged" if reason == "tripwire" else "ok"
    notes.check("stopping", row["status"] == status, f"{fit}: its status is {row['status']}; its trace gives {status}")
    if "diverged" in (status, row["status"]):
        return False
    lowest = min(trace)
    expected = {
        "val_bpc": lowest,
        "best_epoch": trace.index(lowest) + 1,
        "last_bpc": trace[-1],
        "swing": max(trace) - lowest,
        "rebound": max(bpc - low for bpc, low in zip(trace, itertools.accumulate(trace, min), strict=True)),
        "gradients": gradients[-1],
    }
    for name, value in expected.items():
        notes.check("score", float(row[name]) == value, f"{fit}: {name} is {row[name]}; its trace gives {value}")
    if reason.startswith("max_") and min(trace[-2:]) == lowest:
        earlier = trace[:-RECENT_EPOCHS] or trace[:1]
        gain, epochs = min(earlier) - lowest, len(trace) - len(earlier)
        notes.disclose("cut off while improving", f"{fit} gained {gain:.4f} bits in its last {epochs} epochs")
    if (rebound := expected["rebound"]) > LARGE_REBOUND:
        anchor = design.evidence.result(design.anchors.get(fit), "rebound")
        beside = f", against its anchor's {float(anchor):.3f}" if anchor else ""
        notes.disclose("rebound under the tripwire", f"{fit} rose {rebound:.3f} bits above its best so far{beside}")
    return True


def _check_blocks(evidence: Evidence, fit: Fit, name: str, blocks: list[float], rows: int, notes: Notes) -> None:
    edges = [index * rows // max(len(blocks), 1) for index in range(len(blocks) + 1)]
    mean = math.fsum(bpc * (edges[index + 1] - edges[index]) for index, bpc in enumerate(blocks)) / rows
    score = evidence.result(fit, name)
    notes.check("score", abs(mean - float(score)) < 1e-11, f"{fit}: {name} is {score}; its blocks give {mean}")


def _check_grade_one(design: Design, notes: Notes) -> None:
    traces = design.evidence.traces
    settings = {fit: design.lock.cells[fit.cell].settings for fit in traces}
    straight = {(fit[:2], own["stride"]): fit for fit, own in settings.items() if own["optimizer"] == "straight"}
    for fit, own in settings.items():
        if own["optimizer"] == "traverse" and own["grade"] == 1 and (twin := straight.get((fit[:2], own["stride"]))):
            for ours, theirs in zip(traces[fit], traces[twin], strict=False):
                if ours["gradients"] == theirs["gradients"]:  # a budget may cut one of them short
                    notes.check(
                        "grade-1 identity",
                        ours["val_bpc"] == theirs["val_bpc"],
                        f"{fit} has {ours['val_bpc']} at epoch {ours['epoch']}; {twin} has {theirs['val_bpc']}",
                    )


def rescore(evidence: Evidence) -> Rescoring | None:
    """Score the cached weights again. None if they, or the corpus, are not at hand."""
    if not (readout := readout_of(evidence.lock)):
        return None
    from switchback.experiments.readout.corpus import symbols_at_hand

    site, groups = evidence.workspace.site, dict[tuple[int, str], dict[Fit, bytes]]()
    cache, origins = Cache.at(site), evidence.record.provenance.fits
    for fit in evidence.rows:
        digest = origins.get(str(fit), {}).get("weights_sha256")
        if digest and (weights := cache.load(digest, "weights")):
            groups.setdefault((fit.seed, fit.stratum[0]), {})[fit] = weights
    if not groups or (text := symbols_at_hand(readout.corpus, site)) is None:
        return None
    protocol, corpus, notes, gaps = readout.protocol, readout.corpus, Notes(), []
    spans = {"valid": (corpus.valid_start, protocol.valid_chars), "test": (corpus.test_start, protocol.test_chars)}
    for (seed, name), weights_of in groups.items():
        features = next(each for each in readout.features if each.name == name)
        for split, (start, rows) in spans.items():
            piece, column = text[start : start + protocol.washout + rows + 1], _SCORES[split]
            scores = _bits_per_character(readout, features, seed, piece, list(weights_of.values()))
            for fit, score in zip(weights_of, scores, strict=True):
                recorded = float(evidence.result(fit, column) or "inf")
                gaps.append(abs(score - recorded))
                notes.check(
                    "rescoring", gaps[-1] < TOLERANCE, f"{fit}: {column} is {recorded}; its weights give {score}"
                )
    largest = float(f"{min(1e300, max(gaps)):.2g}")
    return Rescoring(
        digest=evidence.lock.digest, fits=len(gaps) // 2, largest_difference=largest, failures=notes.failures
    )


def _bits_per_character(
    readout: "Readout", settings: "FeatureSet", seed: int, text: bytes, weights: list[bytes]
) -> list[float]:
    """In plain float64: one character at a time, with NumPy's own tanh, exp and log."""
    import numpy as np
    from scipy.sparse import csr_array

    from switchback.experiments.readout.reservoir import dense, draw

    classes, washout, symbols = readout.corpus.classes, readout.protocol.washout, np.frombuffer(text, np.uint8)
    network, leak = draw(settings, seed, classes), settings.leak_rate
    recurrent = csr_array(dense(network.columns, network.values))
    squash = np.tanh if settings.activation == "tanh" else np.positive
    readouts = np.frombuffer(b"".join(weights), np.float32).astype(np.float64).reshape(len(weights) * classes, -1)
    state, nats = np.zeros(settings.units), np.zeros(len(weights))
    for first in range(0, len(symbols) - 1, CHUNK):
        positions = np.arange(first, min(first + CHUNK, len(symbols) - 1))
        states = np.empty((len(positions), settings.units))
        for row, symbol in enumerate(symbols[positions]):
            fresh = squash(recurrent @ state + network.inputs[symbol])
            state = states[row] = fresh if leak == 1 else (1 - leak) * state + leak * fresh
        used = positions >= washout
        stored = states[used].astype(np.float32).astype(settings.storage).astype(np.float64)
        logits = (stored @ readouts[:, :-1].T + readouts[:, -1]).reshape(-1, len(weights), classes)
        logits -= logits.max(axis=2, keepdims=True)
        right = logits[np.arange(len(logits)), :, symbols[positions[used] + 1]]
        nats += (np.log(np.exp(logits).sum(axis=2)) - right).sum(axis=0)
    return list((nats / (len(symbols) - 1 - washout) / np.log(2)).tolist())
