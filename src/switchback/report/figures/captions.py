"""figures/captions.json, which lists a record's figures for those who should not have to import matplotlib."""

from pathlib import Path

from pydantic import TypeAdapter

from switchback.model.errors import SwitchbackError
from switchback.model.values import Strict
from switchback.storage.files import json_text, write_atomically

FOLDER, FILE = "figures", "captions.json"


class Caption(Strict):
    """Of the files `<name>.svg` and `<name>.pdf`."""

    name: str
    caption: str
    width: int  # of the SVG, in CSS pixels
    height: int
    narrow: bool  # whether it is too wide for a phone, so that there is a `<name>.narrow.svg` too


def write(record_folder: Path, captions: list[Caption]) -> None:
    write_atomically(record_folder / FOLDER / FILE, json_text([caption.model_dump() for caption in captions]))


def read(record_folder: Path) -> list[Caption]:
    """In the order in which to show them; none if the figures have not been drawn."""
    path = record_folder / FOLDER / FILE
    try:
        return TypeAdapter(list[Caption]).validate_json(path.read_bytes()) if path.exists() else []
    except ValueError:
        raise SwitchbackError(f"{path}: damaged; write it again with `switchback figures`") from None
