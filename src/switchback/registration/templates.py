"""Drafts for `switchback new`: from a template in config/templates, or as the replication of a study."""

import itertools
import json
import secrets
from contextlib import suppress
from functools import reduce
from operator import or_
from pathlib import Path
from string import Template
from typing import Any

from pydantic import Field, create_model

from switchback.experiments import DEFAULT_KIND, OWN_KINDS
from switchback.model.errors import InputError, suggest
from switchback.registration import drafting, reading
from switchback.registration.schema import Registration, registration_of
from switchback.storage import locks, records
from switchback.storage.files import json_text, write_atomically
from switchback.storage.workspace import SHIPPED, Workspace

SCHEMA_FILE = "registration.schema.json"
DEFAULT_TEMPLATE = "function"
FRESH_SEEDS = range(10**6, 9 * 10**8)  # above those that people type, and below those of pilots
_FOLDER = SHIPPED / "config" / "templates"
_HEADER = """\
# yaml-language-server: $schema={schema}
# Edit this, then: switchback check {name}, switchback freeze {name}, and commit before any fit is run.
# docs/registration.md describes every key, and docs/claims.md every function.
"""
_REPLICATION = """\
title: {title}
question: Do the claims of {name} hold on fresh seeds?

# Add anything else that you have seen. This is shown beside every verdict, word for word.
seen: The {known} of {name}.

extends: {original}       # its cells, claims and promotion rule; a key given here replaces its own
replicates: {original}
"""


def names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def write_draft(workspace: Workspace, name: str, original: str | None = None, template: str | None = None) -> Path:
    """A template that needs a training script comes with one, which never replaces a file."""
    if name.casefold() in map(str.casefold, workspace.studies()):
        raise InputError(f"a study named '{name}' already exists in {workspace.registrations}")
    if original and template:
        raise InputError("a draft starts from a study or from a template, not from both")
    if template and template not in names():
        raise InputError(f"no template '{template}'{suggest(template, names())}")
    used = _used_seeds(workspace)
    if original:
        body = _replication(workspace, original, used)
    else:
        text = (_FOLDER / f"{template or DEFAULT_TEMPLATE}.yaml").read_text(encoding="utf-8")
        script = workspace.root / f"train_{name.replace('-', '_')}.py"
        unused = next(seed for seed in itertools.count() if seed not in used)
        body = Template(text).substitute(name=name, script=script.name, seed=unused)
        if "$script" in text and not script.exists():
            write_atomically(script, (_FOLDER / "train.py").read_bytes())
    path = workspace.registration_path(name)
    write_atomically(workspace.registrations / SCHEMA_FILE, schema_text())
    write_atomically(path, _HEADER.format(schema=SCHEMA_FILE, name=name) + body)
    return path


def _replication(workspace: Workspace, original: str, used: set[int]) -> str:
    lock = locks.latest_if_frozen(workspace, original) or drafting.draft(workspace, original).lock
    body = _REPLICATION.format(
        title=json.dumps(f"Replication: {lock.title}", ensure_ascii=False),
        name=original,
        known="registration and results" if records.exists(workspace, lock) else "registration",
        original=json.dumps(original, ensure_ascii=False),
    )
    count, tuning_count = len(lock.seeds), len(lock.tune.seeds) if lock.tune else 0
    # Drawn at random, so that co-authors who cannot see each other's drafts get different seeds.
    starts = (secrets.choice(FRESH_SEEDS) for _ in itertools.count())
    first = next(start for start in starts if used.isdisjoint(range(start, start + count + tuning_count)))
    if lock.sealed_seeds:
        body += f"seeds: {{sealed: {count}}}   # from a round of its own\n"
    else:
        body += f"seeds: {{from: {first}, count: {count}}}   # used by no study in this workspace\n"
    if lock.tune:
        over = json.dumps(lock.tune.over, ensure_ascii=False)
        body += f"tune: {{over: {over}, seeds: {{from: {first + count}, count: {tuning_count}}}}}\n"
    return body


def schema_text() -> str:
    """The keys of every kind of experiment, as one JSON Schema."""
    blocks: list[Any] = [registration_of(kind).model_fields["experiment"].annotation for kind in OWN_KINDS]
    model = create_model(
        "Registration",
        __base__=registration_of(DEFAULT_KIND),
        __doc__=Registration.__doc__,
        experiment=(reduce(or_, blocks) | None, Field(None, description="Your own experiment.")),
    )
    return json_text({"$schema": "https://json-schema.org/draft/2020-12/schema"} | model.model_json_schema())


def _used_seeds(workspace: Workspace) -> set[int]:
    used: set[int] = set()
    for study in workspace.studies():
        for lock in locks.load_all(workspace, study):
            used.update(lock.seeds, lock.tune.seeds if lock.tune else ())
        with suppress(InputError):  # a draft too broken to read
            seeds = reading.read(workspace.registration_path(study)).keys.get("seeds")
            used.update(seeds if isinstance(seeds, list) else ())
    return used
