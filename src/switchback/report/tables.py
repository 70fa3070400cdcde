"""The tables of a report as plain text, for HTML, Markdown and LaTeX alike."""

from typing import Any

from switchback.model import wording
from switchback.model.lock import FunctionExperiment, Lock
from switchback.report.sheet import Sheet
from switchback.lifecycle.recorded import RecordedStudy


def _number(value: Any) -> str:
    return "–" if value is None else f"{value:.4f}" if 0.01 <= abs(value) < 1e4 else f"{value:.3g}"


def verdicts(study: RecordedStudy) -> Sheet:
    header = ["claim", "verdict", "prediction", "count", "margin", "on test", "alternative", "notes"]
    rows = [
        [
            name,
            claim["verdict"],
            claim["says"],
            wording.count(claim),
            wording.signed(claim["margin"]),
            study.audit["claims"].get(name, {}).get("on_test", "–"),
            claim["alternative"] or "–",
            "; ".join(wording.remarks(name, study.judged)),
        ]
        for name, claim in study.judged["claims"].items()
    ]
    return _without_empty_columns(header, rows)


def per_seed(study: RecordedStudy) -> Sheet:
    seeds = list(map(str, study.lock.seeds))
    rows = []
    for name, claim in study.judged["claims"].items():
        if results := claim.get("per_seed"):
            words = {seed: f"{r['verdict']} ({wording.signed(r['margin'])})" for seed, r in results.items()}
            rows.append([name, *(words.get(seed, "–") for seed in seeds)])
    return Sheet(["claim", *(f"seed {seed}" for seed in seeds)], rows)


def cells(study: RecordedStudy) -> Sheet:
    lock, columns = study.lock, study.lock.columns
    metrics = [name for name in (columns.metric, columns.test_metric) if name] if lock.readout else columns.outcomes
    header = ["fit", "settings", "status", "best epoch", *metrics, "anchor", "Δ", "95% interval", "Δ on test"]
    rows = []
    for fit in lock.fits:
        best, epochs = (study.value(fit, name) if lock.readout else None for name in ("best_epoch", "epochs"))
        rows.append([
            str(fit),
            study.labels[fit.cell],
            study.value(fit, "status") or "failed",
            f"{best:.0f} of {epochs:.0f}" if best else "–",
            *(_number(study.value(fit, name)) for name in metrics),
            lock.cells[fit.cell].anchor or "–",
            wording.signed(study.value(fit, "delta")),
            wording.interval(study.intervals.get(str(fit))),
            wording.signed(study.value(fit, "test_delta")),
        ])  # fmt: skip
    return _without_empty_columns(header, rows)


def stability(study: RecordedStudy) -> Sheet:
    rows = [
        [entry["fit"], wording.signed(entry["delta"]), *(f"{value:.3f}" for value in entry["swing"] + entry["rebound"])]
        for entry in study.audit["differences"]
        if "swing" in entry
    ]
    return Sheet(["fit", "Δ", "swing", "anchor's swing", "rebound", "anchor's rebound"], rows)


def across_seeds(study: RecordedStudy) -> Sheet:
    rows = [
        [entry["features"], study.labels[entry["cell"]], *wording.spread(entry)]
        for entry in study.audit["across_seeds"]
    ]
    return _without_empty_columns(["features", "settings", "seeds", "mean Δ", "standard deviation", "range"], rows)


def design(lock: Lock) -> Sheet:
    rows = [[name, lock.scoped_label(name), lock.cells[name].anchor or "–"] for name in lock.cell_ids]
    return Sheet(["cell", "settings", "anchor"], rows)


def apparatus(lock: Lock) -> Sheet:
    def listed(settings: dict[str, Any]) -> str:
        return ", ".join(f"{name} {value}" for name, value in settings.items() if value is not None)

    experiment = lock.experiment
    rows = [["seeds", ", ".join(map(str, lock.seeds))], ["metric", lock.columns.metric]]
    if isinstance(experiment, FunctionExperiment):
        rows.append(["function", f"{experiment.file}:{experiment.function}"])
    else:
        rows += [
            ["corpus", listed(experiment.corpus.model_dump())],
            ["protocol", listed(experiment.protocol.model_dump())],
        ]
        rows += [[f"features {f.name}", listed(f.model_dump(exclude={"name"}))] for f in experiment.features]
        for name, optimizer in experiment.optimizers.items():
            formulas = "; ".join(f"{column} = {text}" for column, text in optimizer.derived.items())
            rows.append([f"optimizer {name}", "; ".join(filter(None, [optimizer.file or "built in", formulas]))])
    rows += [["anchor", ", ".join(f"{name} = {text}" for name, text in lock.anchor.items())]] if lock.anchor else []
    rows += [[f"column {name}", text] for name, text in lock.derived.items()]
    rows += [[f"reads {alias}", f"{other.study}, digest {other.digest}"] for alias, other in lock.references.items()]
    rows += [[f"file {file}", f"SHA-256 {digest}"] for file, digest in lock.pins.items()]
    return Sheet(["part", "as frozen"], rows)


def provenance(study: RecordedStudy) -> Sheet:
    origin = study.provenance
    commit = (origin["commit"] or "none") + (", with uncommitted changes" if origin["uncommitted_changes"] else "")
    rows = [
        ["lock digest", study.lock.digest],
        ["recorded", origin["recorded_at"]],
        ["commit", commit],
        ["time in fits", wording.duration(origin["seconds"])],
    ]
    for environment in origin["environments"]:
        packages = ", ".join(f"{name} {version}" for name, version in environment["packages"].items())
        rows.append(["machine", f"{environment['processor']}, {environment['system']}"])
        rows.append(["software", f"Python {environment['python']}, {packages}"])
        rows.append(["numerical source", environment["source_sha256"]])
    return Sheet(["item", "value"], rows)


def _without_empty_columns(header: list[str], rows: list[list[str]]) -> Sheet:
    kept = [index for index in range(len(header)) if any(row[index] not in ("", "–") for row in rows)]
    return Sheet([header[index] for index in kept], [[row[index] for index in kept] for row in rows])
