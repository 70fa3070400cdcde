"""Named corpora, protocols and feature sets: the package's, overlaid by the workspace's own."""

from typing import Any

from switchback.model.values import Name, Strict
from switchback.model.document import load_valid
from switchback.storage.workspace import SHIPPED, Workspace

_Presets = dict[Name, dict[str, str | None]]


class Presets(Strict):
    corpora: _Presets = {}
    protocols: _Presets = {}
    features: _Presets = {}


def load_presets(workspace: Workspace) -> dict[str, dict[str, dict[str, Any]]]:
    presets: dict[str, dict[str, dict[str, Any]]] = {kind: {} for kind in Presets.model_fields}
    for root in (SHIPPED, workspace.root):
        if (path := root / "config" / "presets.yaml").exists():
            for kind, named in load_valid(Presets, path).model_dump().items():
                presets[kind] |= named
    return presets
