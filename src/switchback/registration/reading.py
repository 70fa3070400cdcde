"""Reading a registration. Faulty parts are reported and set aside, so that the rest can still be checked."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from switchback.storage import yaml_files as documents
from switchback.storage.yaml_files import Document, Location
from switchback.model.errors import InputError
from switchback.storage.files import digest_of
from switchback.registration.schema import Registration
from switchback.model.document import validate


@dataclass
class Written:
    document: Document
    keys: dict[str, Any]  # the keys that were given, typed
    set_aside: set[Location]

    @property
    def digest(self) -> str:
        return digest_of(self.keys)

    def is_whole(self, key: str) -> bool:
        return not any(location[0] == key for location in self.set_aside)


def read(path: Path) -> Written:
    document = documents.load(path)
    if not isinstance(document.data, dict):
        raise InputError(f"{path}:1: expected keys such as title, cells and claims; `switchback new` writes a draft")
    data, set_aside = document.data, set[Location]()
    result = validate(Registration, data, document)
    if isinstance(result, list):
        data = copy.deepcopy(data)
        for error in result:
            if error["type"] == "extra_forbidden" and len(error["loc"]) == 1:
                data.pop(error["loc"][0])
                set_aside.add(error["loc"])
            else:
                set_aside.add(_set_aside(data, error["loc"]))
        result = validate(Registration, {"title": "?", "seen": "?"} | data, Document(path))
    if isinstance(result, list):
        document.raise_problems()
    assert isinstance(result, Registration)
    return Written(document, result.model_dump(exclude_unset=True), set_aside)


def _set_aside(data: dict[str, Any], location: Location) -> Location:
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
