"""Resolving what a study runs on: presets, corpus and optimizers, or a user's function."""

import ast
from typing import Any, TypeVar

from pydantic import BaseModel

from switchback.storage.yaml_files import Document, Location
from switchback.model.errors import InputError, suggest
from switchback.experiments.readout import corpus as corpora
from switchback.storage.files import file_digest
from switchback.model.lock import Declaration, FunctionExperiment, ReadoutExperiment
from switchback.experiments.readout import declarations
from switchback.storage.snapshots import pin_source, syntax_tree
from switchback.experiments.readout.presets import load_presets
from switchback.experiments.readout.settings import SPLITS, Corpus, FeatureSet, Protocol
from switchback.model.document import validate
from switchback.storage.workspace import Workspace

Model = TypeVar("Model", bound=BaseModel)
DEFAULT_CORPUS, DEFAULT_PROTOCOL = "text8-10m", "reference"


def resolve_readout(workspace: Workspace, keys: dict[str, Any], document: Document) -> ReadoutExperiment:
    """Parts that are at fault are reported and left out, so that checking can go on."""
    presets = load_presets(workspace)

    def resolve(model: type[Model], kind: str, choice: dict[str, Any], at: Location) -> Model | None:
        own = dict(choice)
        preset = own.pop("preset", None)
        if preset is not None and preset not in presets[kind]:
            document.report(at, f"no preset '{preset}'{suggest(preset, presets[kind])}")
            return None
        named = {"name": preset} if preset and "name" in model.model_fields else {}
        result = validate(model, presets[kind].get(preset, {}) | named | own, document, at)
        return None if isinstance(result, list) else result

    protocol = resolve(
        Protocol, "protocols", {"preset": DEFAULT_PROTOCOL} | (keys.get("protocol") or {}), ("protocol",)
    )
    choice = keys.get("corpus") or {"preset": DEFAULT_CORPUS}
    if len(choice) != 1 or None in choice.values():
        document.report(("corpus",), "give either `preset` or `file`")
        corpus = None
    elif "file" in choice:
        corpus = _own_corpus(workspace, choice["file"], document)
    else:
        corpus = choice.get("frozen") or resolve(Corpus, "corpora", choice, ("corpus",))
    if protocol and corpus:
        _check_sizes(protocol, corpus, document)
    features: dict[str, FeatureSet] = {}
    for index, feature_choice in enumerate(keys.get("features") or []):
        if resolved := resolve(FeatureSet, "features", feature_choice, ("features", index)):
            if resolved.name in features:
                document.report(("features", index), f"two feature sets are named '{resolved.name}'; give `name`")
            features[resolved.name] = resolved
    optimizers = _optimizers(workspace, keys.get("optimizers", {}), document)
    parts: dict[str, Any] = {"corpus": corpus, "protocol": protocol, "features": list(features.values())}
    return ReadoutExperiment.model_construct(optimizers=optimizers, **parts)


def _own_corpus(workspace: Workspace, file: str, document: Document) -> Corpus | None:
    try:
        return corpora.describe_own(workspace.root, file)
    except InputError as error:
        document.report(("corpus",), str(error))
        return None


def _check_sizes(protocol: Protocol, corpus: Corpus, document: Document) -> None:
    for split, limit in zip(SPLITS, (corpus.valid_start, corpus.test_start, corpus.length), strict=True):
        excess = protocol.span(corpus, split)[1] - limit
        if excess > 0:
            room = max(protocol.rows(split) - excess, 0)
            cause = f"{protocol.rows(split):,} is more than {corpus.name} has room for: at most {room:,}"
            document.report(("protocol", f"{split}_chars"), cause)
    if protocol.batch_size > protocol.train_chars:
        document.report(("protocol", "batch_size"), "is larger than train_chars")


def _optimizers(workspace: Workspace, plugins: dict[str, str], document: Document) -> dict[str, Declaration]:
    optimizers = dict(declarations.built_in())
    for name, target in plugins.items():
        if name in optimizers:
            document.report(("optimizers", name), "a built-in optimizer has this name; choose another")
            continue
        try:
            optimizers[name] = declarations.read_plugin(workspace.root, target)
        except InputError as error:
            document.report(("optimizers", name), str(error))
    return optimizers


def resolve_function(workspace: Workspace, keys: dict[str, Any], document: Document) -> FunctionExperiment:
    for key in ("corpus", "protocol", "features", "optimizers"):
        if keys.get(key):
            document.report((key,), "has no meaning beside `experiment`")
    choice = keys["experiment"]
    file, _, name = choice["function"].partition(":")
    try:
        functions = [node.name for node in syntax_tree(workspace.root / file).body if isinstance(node, ast.FunctionDef)]
        if name not in functions:
            cause = f"{file} has no function '{name}'" if name else f"write {file}:FUNCTION"
            raise InputError(cause + suggest(name, functions))
    except InputError as error:
        document.report(("experiment", "function"), str(error))
    for index, data_file in enumerate(choice.get("files", [])):
        if not (workspace.root / data_file).is_file():
            document.report(("experiment", "files", index), f"no such file: {data_file}")
    return FunctionExperiment(file=file, function=name, files=sorted(choice.get("files", [])))


def pin_files(workspace: Workspace, experiment: ReadoutExperiment | FunctionExperiment) -> dict[str, str]:
    if isinstance(experiment, FunctionExperiment):
        sources, pins = ([experiment.file], {file: file_digest(workspace.root / file) for file in experiment.files})
    else:
        sources, pins = [optimizer.file for optimizer in experiment.optimizers.values() if optimizer.file], {}
    for source in sources:
        pins |= pin_source(workspace.root, source)
    return dict(sorted(pins.items()))
