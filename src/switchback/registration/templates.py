"""Drafts for `switchback new`."""

import itertools
import json
from contextlib import suppress

from switchback.model.errors import InputError
from switchback.storage.files import json_text, write_atomically
from switchback.storage import records as record
from switchback.storage import locks as versions
from switchback.registration import drafting, reading
from switchback.registration.schema import Registration
from switchback.storage.workspace import Workspace

SCHEMA_FILE = "registration.schema.json"
_HEADER = """\
# yaml-language-server: $schema={schema}
# Edit this, then: switchback check {name}, switchback freeze {name}, commit, switchback run {name}.
# docs/registration.md describes every key and function.
"""
_DRAFT = """\
title: Does a small traverse cost anything?

# What had you seen that bears on these predictions? Pilots, papers, earlier studies.
# It is shown beside every verdict, word for word.
seen: The author has not said.

corpus: text8-10m                  # or your own text: data/my-corpus.txt
protocol: quick                    # seconds a fit; `reference` is the paper's budget
features:
  - {{name: small, preset: tanh, units: 128}}   # or presets as they are: [tanh, addressed]
seeds: {seeds}

cells:                             # a list expands to every combination
  - {{optimizer: traverse, stride: 0.1, grade: 0.25, leg: [2, 4, 64]}}
  - optimizer: traverse
    paired: {{stride: [0.04, 0.1], grade: [0.25, 0.1]}}   # these vary together
    leg: 4

# A cell's anchor is that cell with these settings put in. delta = its val_bpc − the anchor's.
anchor: {{optimizer: straight, stride: eta_eff}}

claims:
  H1:
    says: Short legs tie their anchor.
    cells: leg <= 4                # which cells, by their design
    holds: count(abs(delta) <= 0.01) >= 3   # of 4, on each seed
    alternative:                   # what would you conclude instead?
      says: Even short legs cost bits.
      holds: count(delta > 0.01) >= 2
  H2:
    says: Long legs are penalized.
    cells: leg == 64
    holds: all(delta > 0.03)
    alternative:
      says: Long legs are free.
      holds: all(delta <= 0.01)

promote: H1 and H2                 # optional: what must hit for a confirmed finding
"""
_REPLICATION = """\
title: {title}
question: Do the claims of {name} hold on fresh seeds?

# Add anything else that you have seen. This is shown beside every verdict, word for word.
seen: {seen}

extends: {original}       # its cells, claims and promotion rule; a key given here replaces its own
replicates: {original}
seeds: {seeds}            # used by no study in this workspace
"""


def write_draft(workspace: Workspace, name: str, original: str | None) -> None:
    if name.casefold() in map(str.casefold, workspace.studies()):
        raise InputError(f"a study named '{name}' already exists in {workspace.registrations}")
    used = _used_seeds(workspace)
    unused = (seed for seed in itertools.count() if seed not in used)
    if original is None:
        body = _DRAFT.format(seeds=[next(unused)])
    else:
        lock = versions.latest_if_frozen(workspace, original) or drafting.draft(workspace, original)
        known = "registration and results" if record.exists(workspace, lock) else "registration"
        body = _REPLICATION.format(
            title=json.dumps(f"Replication: {lock.title}", ensure_ascii=False),
            name=original,
            seen=f"The {known} of {original}.",
            original=json.dumps(original, ensure_ascii=False),
            seeds=list(itertools.islice(unused, len(lock.seeds))),
        )
    write_atomically(workspace.registrations / SCHEMA_FILE, schema_text())
    header = _HEADER.format(schema=SCHEMA_FILE, name=name)
    write_atomically(workspace.registration_path(name), header + body)


def schema_text() -> str:
    return json_text({"$schema": "https://json-schema.org/draft/2020-12/schema"} | Registration.model_json_schema())


def _used_seeds(workspace: Workspace) -> set[int]:
    used: set[int] = set()
    for study in workspace.studies():
        used.update(seed for lock in versions.load_all(workspace, study) for seed in lock.seeds)
        with suppress(InputError):  # a draft too broken to read
            used.update(reading.read(workspace.registration_path(study)).keys.get("seeds") or [])
    return used
