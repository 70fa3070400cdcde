"""Earlier formats as today's, in memory. Files and digests stay as they are, and no other code knows of versions."""

import itertools
from pathlib import Path
from typing import Any

from switchback.model.errors import InputError
from switchback.model.lock import FORMAT

Json = dict[str, Any]


def _format(content: Json, path: Path) -> int:
    if content["format"] > FORMAT:
        raise InputError(f"{path}: written by a newer Switchback (format {content['format']}); upgrade to read it")
    return int(content["format"])


def lock(content: Json, path: Path) -> Json:
    if _format(content, path) == FORMAT:
        return content
    experiment, columns = content["experiment"], content["columns"]
    strata = {"features": [each["name"] for each in experiment["features"]]} if "features" in experiment else {}
    if not strata:
        metrics = {key: columns[key] for key in ("metric", "test_metric")}
        others = [name for name in columns["outcomes"] if name not in metrics.values()]
        kept = {key: experiment[key] for key in ("kind", "file", "function")}
        experiment = kept | metrics | {"metrics": others, "data": experiment["files"]}
    cells = {
        name: {key: cell[key] for key in ("settings", "anchor", "listed")}
        | {"strata": list(itertools.product(*(_within(names, cell) for names in strata.values())))}
        for name, cell in content["cells"].items()
    }
    return content | {
        "experiment": experiment,
        "columns": columns | {"strata": list(strata), "goal": "min"},
        "cells": cells,
        "values": "loose",
        "snapshot": None,
    }


def _within(names: list[str], cell: Json) -> list[str]:
    return [name for name in names if name in (cell.get("features") or names)]


def provenance(content: Json, path: Path) -> Json:
    return content if _format(content, path) == FORMAT else content | {"judge": 1}
