"""A registration as a person writes it. The JSON Schema for editors is generated from these models."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, PlainValidator, create_model
from pydantic.fields import FieldInfo

from switchback.storage.yaml_files import Plain
from switchback.expressions.syntax import canonical
from switchback.model.values import NUMBER, Name, Real, Scalar, Strict, Whole, as_list, parse_number
from switchback.experiments.readout.settings import FeatureSet, Protocol


def _setting(value: Any) -> Scalar | None:
    if isinstance(value, list | dict):
        raise ValueError("expected a single number, word, true or false")
    if not isinstance(value, Plain):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    numeric = NUMBER.fullmatch(value) or re.fullmatch(r"[+−-]?[\d_.,]*\d([eE][+-]?\d+)?", value)
    return parse_number(value) if numeric else str(value)


def _one_or_list(item: Any, fewest: int = 1) -> Any:
    listed = Annotated[list[item], Field(min_length=fewest)]
    return Annotated[listed, BeforeValidator(as_list, json_schema_input_type=item | list[item])]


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
    if not isinstance(value, str):
        return value
    return {"file" if re.search(r"[./]", value) else "preset": value}


def _workspace_path(path: str) -> str:
    path = path.replace("\\", "/").removeprefix("./")
    if re.match(r"[/~]|\w:/", path) or ".." in path.split("/"):
        raise ValueError(f"'{path}' must be a relative path inside the workspace, so that others can find it")
    return path


Text = Annotated[str, AfterValidator(str.strip), Field(min_length=1, max_length=20_000)]
Identifier = Annotated[str, Field(pattern=r"^[^\W\d]\w{0,63}$")]
Expression = Annotated[str, AfterValidator(canonical)]
WorkspacePath = Annotated[str, AfterValidator(_workspace_path)]
Value = Annotated[Scalar | None, PlainValidator(_setting, json_schema_input_type=Scalar | None)]
Values: Any = _one_or_list(Value)
Seeds: Any = _one_or_list(Annotated[Whole, Field(ge=0, lt=2**32)])
Identifiers: Any = _one_or_list(Identifier)
AnyIdentifiers: Any = _one_or_list(Identifier, fewest=0)
Names: Any = _one_or_list(Name)
Paths: Any = _one_or_list(WorkspacePath)
ProtocolChoice: Any = _overrides("ProtocolChoice", Protocol, "A protocol preset, with any settings replaced.")
FeatureChoices: Any = _one_or_list(_overrides("FeatureChoice", FeatureSet, "A preset, with any settings replaced."))
Thin = Annotated[Real, Field(ge=0)]


class CorpusChoice(Strict):
    preset: Name | None = None
    file: WorkspacePath | None = None
    """Your own UTF-8 text (plain, .zip or .gz), pinned by hash at freeze."""


class Grid(Strict, extra="allow"):
    """Settings of one or more cells. Lists expand to every combination."""

    __pydantic_extra__: dict[Identifier, Values] = Field(init=False)
    features: Names | None = None
    """The feature sets to fit these cells on. Default: all."""
    paired: dict[Identifier, Values] = {}
    """Lists of one length that vary together."""


class FunctionChoice(Strict):
    function: WorkspacePath
    """`file.py:name`, a function of (settings, seed) that returns a dict of metrics."""
    metric: Identifier
    """The metric whose difference from the anchor's is `delta`."""
    test_metric: Identifier | None = None
    """Its counterpart on held-out data, which gives `test_delta`."""
    metrics: Identifiers = []
    """Other metrics that claims use."""
    files: Paths = []
    """Data files to pin by hash."""


class AlternativeText(Strict):
    says: Text
    holds: Expression


class ClaimText(Strict):
    says: Text
    """The prediction in words."""
    cells: Expression | None = None
    """Which cells it is about, by their design. Default: all listed cells."""
    holds: Expression
    """The condition for a hit, such as `count(abs(delta) <= 0.01) >= 3`."""
    gate: Expression | None = None
    """Unless this holds, the claim is unjudgeable."""
    alternative: AlternativeText | None = None
    """A named rival, judged on the same cells."""
    seeds: Literal["each", "together"] = "each"
    """`each`: it must hold on every seed by itself. `together`: it is judged once, on all seeds' cells."""
    thin: Thin | None = None
    """Margins smaller than this are flagged. Default: the study's."""


CorpusOrWord = Annotated[CorpusChoice, BeforeValidator(_as_corpus, json_schema_input_type=str | CorpusChoice)]
Grids: Any = _one_or_list(Grid)


class Registration(Strict):
    """A Switchback registration."""

    title: Text
    question: Text | None = None
    """What the study is for, at more length than the title."""
    seen: Text
    """What you had already seen that bears on these predictions: pilots, papers, earlier studies."""
    extends: Name | None = None
    """A study to take every other key from."""
    keep: AnyIdentifiers | None = None
    """Which of the extended study's claims to keep. Default: all."""
    replicates: Name | None = None
    """The study that this one attempts to replicate."""
    corpus: CorpusOrWord | None = None
    """A preset (default `text8-10m`) or your own file."""
    protocol: ProtocolChoice | None = None
    """Default: `reference`."""
    features: FeatureChoices | None = None
    optimizers: dict[Name, WorkspacePath] = {}
    """Your own optimizers: name → `file.py`, or `file.py:Class`."""
    experiment: FunctionChoice | None = None
    """Your own experiment, in place of corpus, protocol, features and optimizers."""
    seeds: Seeds | None = None
    cells: Grids | None = None
    derived: dict[Identifier, Expression | None] = {}
    """Further columns, as expressions over a cell's settings. Null drops an inherited one."""
    anchor: dict[Identifier, Value] | None = None
    """How a cell's anchor differs from it: setting → value or expression."""
    references: dict[Identifier, Name | None] = {}
    """Frozen studies whose records claims read: name → study. Null drops an inherited one."""
    claims: dict[Identifier, ClaimText] = {}
    thin: Thin = 0.001
    """Margins smaller than this are flagged as thin."""
    promote: Expression | None = None
    """The claims that must hit for the finding to be promoted, such as `R1 and R2`."""
