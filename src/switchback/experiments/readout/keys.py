"""A readout's keys in a registration, and the presets, text and optimizers that they name."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, create_model
from pydantic.fields import FieldInfo

from switchback.experiments.own import Paths
from switchback.experiments.readout import corpus as corpora
from switchback.experiments.readout import declarations
from switchback.experiments.readout.settings import ALPHABET, SPLITS, Corpus, FeatureSet, Protocol
from switchback.model.document import Document, Location, Model, WorkspacePath, one_or_list, validate
from switchback.model.errors import InputError, suggest
from switchback.model.values import Name, Strict
from switchback.storage.workspace import SHIPPED
from switchback.storage.yaml_files import load_valid

DEFAULT_CORPUS, DEFAULT_PROTOCOL = {"preset": "text8-10m"}, {"preset": "reference"}


def _overrides(name: str, full: type[BaseModel], description: str) -> Any:
    """A preset's name, or `full`'s keys, each optional because a preset may supply it."""
    optional: dict[str, Any] = {
        key: (Annotated[(field.annotation, *field.metadata, FieldInfo(description=field.description))], None)
        for key, field in full.model_fields.items()
    }
    model = create_model(name, __base__=Strict, __doc__=description, preset=(Name, None), **optional)
    return Annotated[model, BeforeValidator(_as_preset, json_schema_input_type=str | model)]


def _as_preset(value: Any) -> Any:
    return {"preset": value} if isinstance(value, str) else value


def _as_corpus(value: Any) -> Any:
    return {"file": value} if isinstance(value, str) and re.search(r"[./]", value) else _as_preset(value)


class CorpusChoice(Strict):
    preset: Name | None = None
    file: WorkspacePath | None = None
    """Your own UTF-8 text (plain, .zip or .gz), pinned by hash at freeze."""
    alphabet: Literal["text8", "own"] = "text8"
    """`text8`: reduce the file to a–z and space. `own`: keep its characters, up to 256 with the rarest pooled."""


ProtocolChoice: Any = _overrides("ProtocolChoice", Protocol, "A protocol preset, with any settings replaced.")
FeatureChoices: Any = one_or_list(_overrides("FeatureChoice", FeatureSet, "A preset, with any settings replaced."))


class Keys(Strict):
    corpus: Annotated[CorpusChoice, BeforeValidator(_as_corpus, json_schema_input_type=str | CorpusChoice)] | None = (
        None
    )
    """A preset (default `text8-10m`) or your own file."""
    protocol: ProtocolChoice | None = None
    """Default: `reference`."""
    features: FeatureChoices | None = None
    optimizers: dict[Name, WorkspacePath] = {}
    """Your own optimizers: name → `file.py`, or `file.py:Class`."""
    code: Paths = []
    """The files and folders that they need, to copy into the snapshot. Default: the whole workspace's code."""
    data: Paths = []
    """Files and folders that they read, to pin by hash."""


class Presets(Strict):
    corpora: dict[Name, dict[str, str | None]] = {}
    protocols: dict[Name, dict[str, str | None]] = {}
    features: dict[Name, dict[str, str | None]] = {}


def load_presets(root: Path) -> dict[str, dict[str, dict[str, Any]]]:
    """The package's, overlaid by the workspace's own."""
    paths = [folder / "config" / "presets.yaml" for folder in (SHIPPED, root)]
    files = [load_valid(Presets, path).model_dump() for path in paths if path.exists()]
    return {kind: {name: file[kind][name] for file in files for name in file[kind]} for kind in Presets.model_fields}


def resolve(keys: dict[str, Any], root: Path, document: Document) -> dict[str, Any] | None:
    """A readout's fields. A part at fault is reported and left out or replaced, so that checking can go on."""
    presets = load_presets(root)

    def chosen(model: type[Model], kind: str, choice: dict[str, Any], at: Location) -> Model | None:
        own = dict(choice)
        preset = own.pop("preset", None)
        if preset is not None and preset not in presets[kind]:
            document.report(at, f"no preset '{preset}'{suggest(preset, presets[kind])}")
            return None
        named = {"name": preset} if preset and "name" in model.model_fields else {}
        result = validate(model, presets[kind].get(preset, {}) | named | own, document, at)
        return None if isinstance(result, list) else result

    text: dict[str, Any] = keys.get("corpus") or DEFAULT_CORPUS
    corpus = None
    if len(text.keys() - {"alphabet"}) != 1 or None in text.values():
        document.report(("corpus",), "give either `preset` or `file`")
    elif "file" in text:
        try:
            corpus = corpora.describe_file(root, text["file"], own_alphabet=text.get("alphabet") == "own")
        except InputError as error:
            document.report(("corpus",), str(error))
    elif text.get("alphabet") == "own":
        document.report(("corpus", "alphabet"), "`own` needs a `file`")
    else:
        corpus = chosen(Corpus, "corpora", text.get("frozen") or {"preset": text["preset"]}, ("corpus",))
    protocol = chosen(Protocol, "protocols", DEFAULT_PROTOCOL | (keys.get("protocol") or {}), ("protocol",))
    if protocol and corpus:
        _check_sizes(protocol, corpus, document)
        if math.isclose(protocol.tripwire, 2 * math.log2(len(ALPHABET))) and corpus.classes > len(ALPHABET):
            protocol = protocol.revised(tripwire=round(2 * math.log2(corpus.classes), 9))  # twice the uniform code
    features: dict[str, FeatureSet] = {}
    for index, choice in enumerate(keys.get("features") or []):
        if found := chosen(FeatureSet, "features", choice, ("features", index)):
            if found.name in features:
                document.report(("features", index), f"two feature sets are named '{found.name}'; give `name`")
            features[found.name] = found
    if not keys.get("features"):
        document.report(("features",), "this key is required")
    parts = {
        "corpus": corpus or chosen(Corpus, "corpora", DEFAULT_CORPUS, ("corpus",)),
        "protocol": protocol or chosen(Protocol, "protocols", DEFAULT_PROTOCOL, ("protocol",)),
        "features": list(features.values()),
        "optimizers": _optimizers(root, keys.get("optimizers") or {}, document),
    }
    paths = {key: keys.get(key) or [] for key in ("code", "data")}
    for key, names in paths.items():
        for index in (index for index, name in enumerate(names) if not (root / name).exists()):
            document.report((key, index), f"no such file or folder: {names[index]}")
    return parts | paths if all(parts.values()) else None


def _check_sizes(protocol: Protocol, corpus: Corpus, document: Document) -> None:
    for split, limit in zip(SPLITS, (corpus.valid_start, corpus.test_start, corpus.length), strict=True):
        excess = protocol.span(corpus, split)[1] - limit
        if excess > 0:
            room = max(protocol.rows(split) - excess, 0)
            cause = f"{protocol.rows(split):,} is more than {corpus.name} has room for: at most {room:,}"
            document.report(("protocol", f"{split}_chars"), cause)
    if protocol.batch_size > protocol.train_chars:
        document.report(("protocol", "batch_size"), "is larger than train_chars")


def _optimizers(root: Path, plugins: dict[str, str], document: Document) -> dict[str, declarations.Declaration]:
    optimizers = dict(declarations.built_in())
    for name, target in plugins.items():
        try:
            if name in optimizers:
                raise InputError("a built-in optimizer has this name; choose another")
            optimizers[name] = declarations.read_plugin(root, target)
        except InputError as error:
            document.report(("optimizers", name), str(error))
    return optimizers
