"""What the Snakefile asks the package: which files each rule needs, and what each job uses.

The rules that fit and record produce only empty markers, in a folder of their own for each run. The cache and
the record are written by the jobs and unknown to Snakemake, which so can never delete them or trust a stale one.
"""

import math
import os
import shlex
import shutil
import sys
import uuid
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any

from switchback.model.errors import InputError, SwitchbackError
from switchback.workflow import plan
from switchback.pipeline.store import Store
from switchback.storage import records as record
from switchback.registration import edits
from switchback.storage.workspace import Workspace

RUNS = ".switchback/runs"
FITTED = RUNS + "/{run}/{study}/{mode}/{job}.fitted"
RECORDED = RUNS + "/{run}/{study}/record.done"
COMPARED = RUNS + "/{run}/{study}/reproduce.done"
PUBLISHED = ".switchback/published/{study}/{digest}"
RECORD_FAILURES = "SWITCHBACK_RECORD_FAILURES"
SLOW_NODE_ALLOWANCE = 3  # run time is declared for a node this many times slower than our estimate


def new_run() -> str:
    return uuid.uuid4().hex[:12]


def _plainly(method: Callable[..., Any]) -> Callable[..., Any]:
    """End Snakemake with our message, where it would print a traceback."""

    @wraps(method)
    def call(*args: Any) -> Any:
        try:
            return method(*args)
        except SwitchbackError as error:
            print(f"error: {error}", file=sys.stderr, flush=True)
            raise SystemExit(error.exit_status) from None

    return call


class Rules:
    @_plainly
    def __init__(self, config: dict[str, Any]) -> None:
        overrides = {key: str(config[key]) for key in ("cache", "corpus") if config.get(key)}
        if "cells_per_job" in config:
            overrides["cells_per_job"] = config["cells_per_job"]
        self.workspace, self.run = Workspace(Path(), overrides), new_run()
        settings = self.workspace.config
        listed = config.get("studies", settings.studies)
        self._listed = [str(name) for name in (listed if isinstance(listed, list) else str(listed).split(","))]
        self._jobs = cache(self._load_jobs)
        self.options = [f"--cache={settings.cache}", f"--cells-per-job={settings.cells_per_job}"]
        self.options += [f"--corpus={settings.corpus}"] if settings.corpus else []
        self.options += ["--record-failures"] if os.environ.get(RECORD_FAILURES) else []

    @staticmethod
    def python(command: str) -> str:
        """A shell command for the running interpreter, whose path may hold spaces or braces."""
        interpreter = shlex.quote(sys.executable).replace("{", "{{").replace("}", "}}")
        return f"{interpreter} -P -m {command} 2>&1 | tee {{log:q}}"

    def job(self, arguments: str) -> str:
        return self.python(f"switchback.pipeline.jobs {arguments} --study={{wildcards.study:q}} --marker={{output:q}}")

    def clean_up(self) -> None:
        shutil.rmtree(Path(RUNS) / self.run, ignore_errors=True)

    def studies(self) -> list[str]:
        return [self.workspace.find(name) for name in self._listed]

    def _load_jobs(self, study: str, mode: str) -> dict[str, plan.Job]:
        lock = edits.unchanged_lock(self.workspace, study)
        return {job.name: job for job in plan.jobs_of(Store(self.workspace, lock, apart=mode == "reproduce"))}

    def _unfinished(self, wildcards: Any, mode: str) -> list[str]:
        jobs = self._jobs(wildcards.study, mode).values()
        return [FITTED.format(**wildcards, mode=mode, job=job.name) for job in jobs if job.missing()]

    def _records(self, studies: list[str]) -> list[str]:
        return [RECORDED.format(run=self.run, study=name) for name in studies if plan.unrecorded(self.workspace, name)]

    @_plainly
    def publications(self, _: Any) -> list[str]:
        locks = [edits.unchanged_lock(self.workspace, study) for study in self.studies()]
        return [PUBLISHED.format(study=lock.study, digest=lock.short_digest) for lock in locks]

    @_plainly
    def needed_to_publish(self, wildcards: Any) -> list[str]:
        return self._records([wildcards.study])

    @_plainly
    def missing_records(self, _: Any) -> list[str]:
        return self._records(self.studies())

    @_plainly
    def reproductions(self, _: Any) -> list[str]:
        return [COMPARED.format(run=self.run, study=study) for study in self.studies()]

    @_plainly
    def needed_for_record(self, wildcards: Any) -> list[str]:
        lock = edits.unchanged_lock(self.workspace, wildcards.study)
        if record.exists(self.workspace, lock):
            return []
        read = [RECORDED.format(run=wildcards.run, study=s) for s in plan.unrecorded_references(self.workspace, lock)]
        return read + self._unfinished(wildcards, "record")

    @_plainly
    def needed_for_comparison(self, wildcards: Any) -> list[str]:
        if not record.exists(self.workspace, edits.unchanged_lock(self.workspace, wildcards.study)):
            raise InputError(f"{wildcards.study} has no record to reproduce; run it first")
        return self._unfinished(wildcards, "reproduce")

    def _job(self, wildcards: Any) -> plan.Job:
        return self._jobs(wildcards.study, wildcards.mode)[wildcards.job]

    def threads(self, wildcards: Any) -> int:
        return self._job(wildcards).threads

    def memory_mb(self, wildcards: Any) -> int:
        return math.ceil(self._job(wildcards).memory_bytes / 1e6)

    def disk_mb(self, wildcards: Any) -> int:
        return math.ceil(self._job(wildcards).feature_bytes / 1e6) + 100

    def minutes(self, wildcards: Any, threads: int) -> int:
        job = self._job(wildcards)
        if not job.store.lock.readout:
            return 10 * len(job.cells)  # unknowable; a profile's set-resources overrides it
        return 5 + math.ceil(SLOW_NODE_ALLOWANCE * job.most_core_seconds / min(threads, 8) / 60)
