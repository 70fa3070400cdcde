"""A lock and its record as raw JSON and CSV, read without trusting either."""

import csv
import hashlib
import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import rfc8785

Fields = dict[str, str]


@dataclass
class Findings:
    """Failures are errors in the record. Disclosures are true things that a reader should weigh."""

    checks: Counter[str] = field(default_factory=Counter)
    failures: list[dict[str, str]] = field(default_factory=list)
    disclosures: list[dict[str, str]] = field(default_factory=list)

    def check(self, kind: str, passed: bool, otherwise: str) -> bool:
        self.checks[kind] += 1
        if not passed:
            self.failures.append({"kind": kind, "text": otherwise})
        return passed

    def disclose(self, kind: str, text: str) -> None:
        self.disclosures.append({"kind": kind, "text": text})


def fit_name(seed: object, features: str, cell: str) -> str:
    return f"{seed}/{features}/{cell}" if features else f"{seed}/{cell}"


class Evidence:
    def __init__(self, root: Path, study: str, version: int) -> None:
        self.root = root
        suffix = f".amendment-{version}" if version else ""
        self.folder = root / "results" / study / suffix[1:]
        self.lock = json.loads((root / "registrations" / f"{study}{suffix}.lock.json").read_text("utf-8-sig"))
        self.experiment = self.lock["experiment"]
        self.is_readout = self.experiment["kind"] == "readout"
        self.metric, self.test_metric = self.lock["columns"]["metric"], self.lock["columns"]["test_metric"]
        names = [features["name"] for features in self.experiment["features"]] if self.is_readout else [""]
        self.fits = {
            fit_name(seed, features, cell): (seed, features, cell)
            for seed in self.lock["seeds"]
            for features in names
            for cell, entry in self.lock["cells"].items()
            if not entry.get("features") or features in entry["features"]
        }
        self.rows, self.traces, self.blocks = map(self._by_fit, ("cells.csv", "traces.csv", "blocks.csv"))
        self.verdicts, self.provenance = (json.loads(self._text(f"{n}.json")) for n in ("verdicts", "provenance"))

    def _text(self, name: str) -> str:
        return (self.folder / name).read_text("utf-8-sig")

    def _by_fit(self, name: str) -> dict[str, list[Fields]]:
        grouped = defaultdict(list)
        for row in csv.DictReader(self._text(name).splitlines(keepends=True)):
            grouped[fit_name(row["seed"], row["features"] if self.is_readout else "", row["cell"])].append(row)
        return dict(grouped)

    def row(self, fit: str) -> Fields:
        return self.rows.get(fit, [{"status": "failed"}])[0]

    def settings(self, fit: str) -> dict[str, Any]:
        return dict(self.lock["cells"][self.fits[fit][2]]["settings"])

    def anchor(self, fit: str) -> str | None:
        seed, features, cell = self.fits[fit]
        anchor = self.lock["cells"][cell]["anchor"]
        return fit_name(seed, features, anchor) if anchor else None

    def block_losses(self, fit: str, split: str) -> list[float]:
        rows = [row for row in self.blocks.get(fit, []) if row["split"] == split]
        return [float(value) for row in rows for name, value in row.items() if name[1:].isdigit()]

    def referenced(self, alias: str) -> "Evidence":
        reference = self.lock["references"][alias]
        for version in range(len(list(self.root.glob(f"registrations/{reference['study']}.*lock.json")))):
            suffix = f".amendment-{version}" if version else ""
            path = self.root / "registrations" / f"{reference['study']}{suffix}.lock.json"
            if json.loads(path.read_text("utf-8-sig"))["digest"] == reference["digest"]:
                return Evidence(self.root, reference["study"], version)
        raise ValueError(f"no lock of {reference['study']} has the digest that this study pins")

    def check_integrity(self, findings: Findings) -> None:
        content = {key: value for key, value in self.lock.items() if key != "digest"}
        digest = hashlib.sha256(rfc8785.dumps(content)).hexdigest()
        findings.check("integrity", digest == self.lock["digest"], "the lock was edited after it was frozen")
        for name, holder in (("verdicts.json", self.verdicts), ("provenance.json", self.provenance)):
            findings.check("integrity", holder["digest"] == digest, f"{name} was made under a different lock")
        for name in ("cells.csv", "traces.csv", "blocks.csv", "verdicts.json"):
            found = hashlib.sha256(self._text(name).encode()).hexdigest()
            findings.check("integrity", found == self.provenance["files"][name], f"{name} was edited after recording")
        for fit in self.fits | self.rows:
            count, wanted = len(self.rows.get(fit, [])), int(fit in self.fits)
            findings.check("completeness", count == wanted, f"{fit}: {count} rows in cells.csv; the lock has {wanted}")
