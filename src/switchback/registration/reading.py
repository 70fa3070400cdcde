"""Reading a registration. Faulty parts are reported and set aside, so that the rest can still be checked."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from switchback.experiments import DEFAULT_KIND, OWN_KINDS
from switchback.model.document import Document, Location, validate
from switchback.model.errors import InputError
from switchback.model.lock import Lock
from switchback.model.values import digest_of, to_json, value_text
from switchback.registration.schema import Registration, registration_of
from switchback.registration.setting_values import Range
from switchback.storage import yaml_files

Keys = dict[str, Any]
"""Some of a registration's keys, typed. They stay a mapping because `extends` merges and the lock hashes them."""


@dataclass
class Written:
    document: Document
    keys: Keys  # those that were given
    kind: str | None  # of experiment; None if it is left to `extends`
    is_loose: bool
    set_aside: set[Location]

    @property
    def digest(self) -> str:
        return digest_of(self.keys if self.is_loose else to_json(self.keys))

    def is_whole(self, key: str) -> bool:
        return not any(location[0] == key for location in self.set_aside)


def read(path: Path, frozen: Lock | None = None) -> Written:
    """The values of a study that has been `frozen` are read as they were then."""
    document = yaml_files.load(path)
    if not isinstance(document.data, dict):
        raise InputError(f"{path}:1: expected keys such as title, cells and claims; `switchback new` writes a draft")
    data, set_aside, kind = document.data, set[Location](), _kind(document)
    model, context = registration_of(kind or DEFAULT_KIND), {"loose": bool(frozen and frozen.values == "loose")}
    result = validate(model, data, document, context=context)
    if isinstance(result, list):
        data = copy.deepcopy(data)
        set_aside = {_set_aside(data, error["loc"]) for error in result}
        result = validate(model, {"title": "?", "seen": "?"} | data, Document(path), context=context)
    if isinstance(result, list):
        document.raise_problems()
    assert isinstance(result, Registration)
    keys = result.model_dump(exclude_unset=True, by_alias=True, exclude={"cells"})
    if "cells" in result.model_fields_set:
        given = [each for grid in result.cells or () for each in (*grid.paired.values(), *grid.model_extra.values())]
        if sum(each.points or each.random or 0 for each in given if isinstance(each, Range)) > yaml_files.MAX_VALUES:
            document.report(("cells",), f"its ranges have more values than the limit of {yaml_files.MAX_VALUES:,}")
            document.raise_problems()
        keys["cells"] = result.cells and [_written_out(grid) for grid in result.cells]
    if frozen and context["loose"]:  # these were read as names
        for grid in keys.get("cells") or []:
            for column in grid.keys() & frozen.columns.strata:
                grid[column] = None if grid[column] == [None] else [value_text(name) for name in grid[column]]
    return Written(document, keys, kind, context["loose"], set_aside)


def _kind(document: Document) -> str | None:
    if "experiment" not in document.data:
        return None
    if (block := document.data["experiment"]) is None:
        return DEFAULT_KIND
    kinds = [kind for kind in OWN_KINDS if isinstance(block, dict) and kind in block]
    if len(kinds) != 1:
        document.report(("experiment",), f"needs exactly one of the keys {', '.join(OWN_KINDS)}")
        document.raise_problems()
    return kinds[0]


def _written_out(grid: Any) -> Keys:
    def listed(settings: Keys) -> Keys:
        return {name: given.values(name) if isinstance(given, Range) else given for name, given in settings.items()}

    return ({"paired": listed(grid.paired)} if "paired" in grid.model_fields_set else {}) | listed(grid.model_extra)


def _set_aside(data: Keys, location: Location) -> Location:
    key = str(location[0])
    part = data.get(key)
    if key == "claims" and len(location) > 1 and isinstance(part, dict):
        part.pop(location[1], None)
    elif key == "cells" and len(location) > 1 and isinstance(part, list):
        part[int(location[1])] = {}  # holds the place, so that later entries keep their lines
    else:
        data.pop(key, None)
        return (key,)
    return location[:2]
