"""A folder of registrations and records, and this machine's settings for it."""

import os
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from switchback.model.errors import InputError, suggest
from switchback.model.experiment import Site
from switchback.model.lock import Lock
from switchback.model.values import NAME_PATTERN, Name, Real, Strict, Whole, as_list
from switchback.storage.files import mutex, write_atomically
from switchback.storage.yaml_files import load_valid

_PACKAGE = Path(__file__).parents[1]
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]
"""Holds workflow/, config/, registrations/ and results/: inside a wheel, or the checkout itself."""

SNAKEFILE = SHIPPED / "workflow" / "Snakefile"

OWN_FOLDERS = ("registrations", "results", "snapshots", "pilots", "fits", "reports", ".switchback", ".snakemake")
"""What Switchback writes in a workspace, besides the cache."""

_SUFFIX = re.compile(r"(\.amendment-\d+)?\.lock\.json$|\.ya?ml$")


class Config(Strict):
    corpus: str | None = None
    cache: str = "cache"
    cache_limit_gb: Annotated[Real, Field(gt=0)] = 20
    cells_per_job: Annotated[Whole, Field(ge=1, le=200)] = 48
    studies: Annotated[list[Name], BeforeValidator(as_list)] = []
    timestamp_url: str | None = None
    timestamp_chain: str | None = None
    beacon_url: str | None = None
    beacon_info: str | None = None
    beacon_delay: Annotated[Whole, Field(ge=1, le=366 * 86_400)] = 120  # seconds


@dataclass(frozen=True)
class Workspace:
    root: Path
    overrides: dict[str, Any] = field(default_factory=dict)  # of the config, from a command line

    @cached_property
    def config(self) -> Config:
        path = self.root / "config" / "config.yaml"
        config = load_valid(Config, path) if path.exists() else Config()
        environment = {key: os.environ.get(f"SWITCHBACK_{key.upper()}") for key in ("corpus", "cache")}
        given = [*environment.items(), *self.overrides.items()]
        return config.revised(**{key: value for key, value in given if value})

    @cached_property
    def site(self) -> Site:
        config = self.config
        corpus = self.root / Path(config.corpus).expanduser() if config.corpus else None
        return Site(self.root, self.root / Path(config.cache).expanduser(), int(config.cache_limit_gb * 1e9), corpus)

    @property
    def registrations(self) -> Path:
        return self.root / "registrations"

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def scratch(self) -> Path:
        """The workflow's disposable files, logs and mutexes. Safe to delete when no run is under way."""
        return self.root / ".switchback"

    def studies(self) -> list[str]:
        """Every study with a registration or a lock."""
        names = {_SUFFIX.sub("", path.name) for path in self.registrations.glob("*") if _SUFFIX.search(path.name)}
        return sorted({name for name in map(_nfc, names) if re.fullmatch(NAME_PATTERN, name)})

    def find(self, study: str) -> str:
        """The name of an existing study, given as its name or as one of its files."""
        name, studies = _nfc(_SUFFIX.sub("", Path(study).name)), self.studies()
        if name not in studies:
            hint = suggest(name, studies) or "; start one with `switchback new NAME`"
            raise InputError(f"no study '{name}' in {self.registrations}{hint}")
        return name

    def find_all(self, studies: list[str] | None) -> list[str]:
        """The studies named, or else all."""
        return list(dict.fromkeys(map(self.find, studies))) if studies else self.studies()

    def registration_path(self, study: str) -> Path:
        spellings = dict.fromkeys(unicodedata.normalize(form, study) for form in ("NFC", "NFD"))
        paths = [self.registrations / f"{name}{suffix}" for name in spellings for suffix in (".yaml", ".yml")]
        found = [path for path in paths if path.exists()]
        if any(not path.samefile(found[0]) for path in found):
            raise InputError(f"both {found[0]} and {found[-1]} exist; keep one")
        return (found or paths)[0]

    def lock_path(self, study: str, version: int) -> Path:
        return self.registrations / (f"{study}.amendment-{version}.lock.json" if version else f"{study}.lock.json")

    def version_folder(self, study: str, version: int) -> Path:
        return self.results / study / (f"amendment-{version}" if version else "")

    def path_of(self, lock: Lock) -> Path:
        if lock.is_pilot:
            return self.record_folder(lock).with_suffix(".lock.json")
        return self.lock_path(lock.study, lock.version)

    def record_folder(self, lock: Lock) -> Path:
        if lock.is_pilot:
            return self.root / "pilots" / lock.study / lock.short_digest
        return self.version_folder(lock.study, lock.version)

    def ignored_folder(self, name: str) -> Path:
        """A folder that keeps itself out of git, whatever the workspace's .gitignore says."""
        if not (self.root / name / ".gitignore").exists():
            write_atomically(self.root / name / ".gitignore", "*\n")
        return self.root / name

    def run_mutex(self, study: str) -> Path:
        """The one Snakemake that works on a study holds this."""
        return self.scratch / "running" / f"{study}.run"

    def jobs_mutex(self, study: str) -> Path:
        """Every job of a study holds this, shared, for as long as it lives."""
        return self.scratch / "running" / study

    def is_running(self, study: str) -> bool:
        if not self.jobs_mutex(study).exists():
            return False
        try:
            with mutex(self.jobs_mutex(study), wait=False):
                return False
        except BlockingIOError:
            return True

    def home_stand_in(self, variable: str) -> dict[str, str]:
        """For a library that writes where `variable` says, or else under a home that may not be writable."""
        is_writable = os.access(os.environ.get(variable) or Path.home(), os.W_OK)
        return {} if is_writable else {variable: str(self.scratch.absolute() / "home")}


def new_study_name(name: str) -> str:
    name = _nfc(_SUFFIX.sub("", name))
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError(f"'{name}' cannot name a study: use up to 80 letters, digits, hyphens and underscores")
    return name


def _nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)
