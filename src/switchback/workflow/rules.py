"""What the Snakefile calls: which files each rule needs, what each job asks for, and the steps after the fits.

Snakemake deletes outputs before a job and trusts modification times, so it is given only disposable files, under
names that hold a digest of what they are made from. The cache and the record are never outputs.
"""

import gc
import json
import math
import os
import shlex
import shutil
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, wraps
from importlib import import_module
from pathlib import Path
from typing import Any

from switchback.lifecycle import recording
from switchback.model.errors import InputError, SwitchbackError
from switchback.model.experiment import Capacity
from switchback.model.outcome import Fit
from switchback.model.plan import Plan
from switchback.model.values import digest_of
from switchback.storage import locks, records
from switchback.storage.files import json_text, mutex, write_atomically
from switchback.storage.workspace import Workspace
from switchback.workflow import machine, tasks
from switchback.workflow.jobs import Order, Request
from switchback.workflow.tasks import Task

WORK = ".switchback/work/{task}"
ORDER = WORK + "/orders/{key}.json"
FEATURES = WORK + "/features/{key}.json"
FITS = WORK + "/fits/{key}.csv"
CHOICE = WORK + "/choice.json"
TABLES = [f"{WORK}/{name}" for name in (records.CELLS, records.TRACES, records.BLOCKS)]
VERDICTS = WORK + "/verdicts.json"
PROVENANCE = WORK + "/provenance.json"
AUDIT = WORK + "/audit.json"
FIGURES = WORK + "/figures"
PAGE = WORK + "/README.md"
COMPARISON = WORK + "/comparison.json"

REQUEST = "SWITCHBACK_REQUEST"  # the variable that holds it; Snakemake's --config would read a name like 010 as 8
CLUSTER_NODE = Capacity(cores=8, memory=2**50)  # the scheduler knows better, and gives each job what it asks for


def _plainly(method: Callable[..., Any]) -> Callable[..., Any]:
    """End with our message, where Snakemake would print a traceback."""

    @wraps(method)
    def call(self: "Rules", *args: Any) -> Any:
        try:
            return method(self, *args)
        except (SwitchbackError, OSError) as error:
            message, status = self.request.reporter(f"{method.__name__}-{threading.get_ident()}").fail(error)
            if threading.current_thread() is not threading.main_thread():  # a step, whose failure ends no other
                raise import_module("snakemake.exceptions").WorkflowError(message) from None
            print(f"error: {message}", file=sys.stderr, flush=True)
            raise SystemExit(status) from None

    return call


class Rules:
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        overrides = {key: str(config[key]) for key in ("cache", "corpus", "cells_per_job") if config.get(key)}
        request = Request.model_validate_json(os.environ.get(REQUEST, "{}"))
        self.request = request.revised(overrides=request.overrides | overrides)
        self.workspace = Workspace(Path(), self.request.overrides)
        self._workflow, self._studies, self._held = workflow, config.get("studies"), ExitStack()
        self._reporter = self.request.reporter("planning") if workflow.is_main_process else Request().reporter("")
        self._reused: dict[str, int] = {}
        gc.set_threshold(100_000)  # a large study makes many long-lived objects, which the usual rate keeps rescanning
        # Snakemake asks again after each checkpoint, and must get the same answers.
        self._task, self._is_recorded, self._order = cache(self._load), cache(self._check_record), cache(self._read)
        self._targets, self._plan, self._own = cache(self._choose), cache(self._plan_stage), cache(self._acquire)

    @staticmethod
    def job(action: str) -> str:
        """A shell command for the running interpreter, whose path may hold spaces or braces."""
        python = shlex.quote(sys.executable).replace("{", "{{").replace("}", "}}")
        arguments = "{input.order:q} {threads} {output:q} 2>&1 | tee {log:q}"
        return f"{python} -P -m switchback.workflow.jobs {action} {arguments}"

    # What to make

    @_plainly
    def reports(self, _: Any) -> list[str]:
        chosen = self._targets(False)
        return [(PROVENANCE if task.lock.is_pilot else PAGE).format(task=task.name) for task in chosen]

    @_plainly
    def comparisons(self, _: Any) -> list[str]:
        return [COMPARISON.format(task=task.name) for task in self._targets(True)]

    def _choose(self, is_reproduction: bool) -> list[Task]:
        workspace = self.workspace
        if self.request.tasks:
            chosen = list(map(self._task, self.request.tasks))
        else:
            listed = workspace.config.studies if self._studies is None else self._studies
            studies = [
                workspace.find(str(name)) for name in (listed if isinstance(listed, list) else str(listed).split(","))
            ]
            find = locks.latest if is_reproduction else tasks.lock_to_run
            wanted = [find(workspace, study) for study in studies]
            wanted += [] if is_reproduction else [e for lock in wanted for e in tasks.unrecorded(workspace, lock)]
            chosen = [self._task(Task(workspace, lock, is_reproduction).name) for lock in wanted]
        for task in sorted(chosen, key=lambda task: task.name):  # one order for all runs, or two could deadlock
            self._is_recorded(task.name)
        return chosen

    def _load(self, name: str) -> Task:
        return Task.named(self.workspace, name)

    def _check_record(self, name: str) -> bool:
        """Whether a task has its record. Whatever an earlier run left of work that is not done is removed."""
        from switchback.report import publishing

        task = self._task(name)
        is_ours, is_recorded = self._own(task.lock.study), records.exists(self.workspace, task.lock)
        if task.is_reproduction and not is_recorded:
            raise InputError(f"{task.lock.study} has no record to reproduce; run it first")
        if is_ours and (
            task.is_reproduction or not is_recorded or not publishing.is_published(self.workspace, task.lock)
        ):
            with suppress(FileNotFoundError):
                shutil.rmtree(WORK.format(task=name))  # which refuses a link
        return is_recorded

    @property
    def _runs_jobs(self) -> bool:
        """False for a dry run, --summary and the like."""
        return self._workflow.is_main_process and bool(self._workflow.executor_plugin) and not self._workflow.dryrun

    def _acquire(self, study: str) -> bool:
        """Become the one run of a study. This mutex ends with its process, so a kill leaves nothing to unlock."""
        if not self._workflow.is_main_process:
            return False
        for path, other in (
            (self.workspace.run_mutex(study), "another run"),
            (self.workspace.jobs_mutex(study), "the jobs of an earlier run"),
        ):
            with ExitStack() as stack:
                try:
                    stack.enter_context(mutex(path, wait=False))
                except BlockingIOError:
                    if not self._runs_jobs:
                        return False
                    self._reporter.say(f"{study}: waiting for {other}")
                    stack.enter_context(mutex(path))
                if path == self.workspace.run_mutex(study):
                    self._held.push(stack.pop_all())
        return True

    # What each rule needs

    @_plainly
    def lock_file(self, wildcards: Any) -> str:
        return str(self.workspace.path_of(self._task(wildcards.task).lock))

    @_plainly
    def tuning_fits(self, wildcards: Any) -> list[str]:
        return self._plan(wildcards.task, True)

    @_plainly
    def fits(self, wildcards: Any, choose: Any) -> list[str]:
        """Only those that are not finished. With tuning, they are known once `choose` has run."""
        is_tuned = self._task(wildcards.task).tuning_fits()
        return [*(choose.get(task=wildcards.task).output if is_tuned else []), *self._plan(wildcards.task, False)]

    def _plan_stage(self, name: str, is_tuning: bool) -> list[str]:
        task, outputs = self._task(name), []
        self._is_recorded(name)
        fits = task.tuning_fits() if is_tuning else task.judged_fits()
        batches = task.batches(fits, self._capacity())
        for batch in batches:
            if batch.gpus and not self._workflow.non_local_exec:  # alone, so that no two jobs pick one GPU
                batch = replace(batch, threads=self._capacity().cores)
            order, key = Order(task=name, batch=batch, request=self.request), digest_of(task.keys([*batch.fits]))[:16]
            for path in (Path(ORDER.format(task=name, key=each)) for each in (key, batch.features) if each):
                if not path.exists():
                    write_atomically(path, order.model_dump_json())
            self.request.reporter(key, batch.weight)
            outputs.append(FITS.format(task=name, key=key))
        if task.tuning_fits():  # until the winners are known, other cells stand in for them in the time left
            later = task.batches(Plan(task.lock).judged, self._capacity()) if is_tuning else []
            self.request.reporter(f"winners-{task.lock.digest}", sum(batch.weight for batch in later))
        if self._runs_jobs:
            task.announce(fits)
            self._count_reused(task, fits, sum(len(batch.fits) for batch in batches), " tuning" * is_tuning)
        return outputs

    def _count_reused(self, task: Task, fits: list[Fit], left: int, kind: str) -> None:
        self._reused[task.name] = self._reused.get(task.name, 0) + len(fits) - left
        reused = f", and reusing {len(fits) - left:,} that had finished" if left < len(fits) else ""
        self._reporter.say(f"{task.lock.study}: running {left:,}{kind} fit{'s' * (left != 1)}{reused}")

    def _capacity(self) -> Capacity:
        workflow, size = self._workflow, self.workspace.config.cells_per_job
        most = workflow.resource_settings.max_threads
        if workflow.non_local_exec:
            jobs = min(workflow.resource_settings.nodes or 1, 10_000)
            return replace(CLUSTER_NODE, cores=most or CLUSTER_NODE.cores, cluster_jobs=jobs, cells_per_job=size)
        cores = workflow.resource_settings.cores or machine.cores()
        return replace(machine.capacity(), cores=min(cores, most or cores), cells_per_job=size)

    @_plainly
    def features(self, wildcards: Any) -> list[str]:
        key = self._order(wildcards.task, wildcards.key).batch.features
        return [FEATURES.format(task=wildcards.task, key=key)] if key else []

    @_plainly
    def records_read(self, wildcards: Any) -> list[str]:
        return self._awaited(wildcards.task)

    def _awaited(self, name: str) -> list[str]:
        read = [
            Task(self.workspace, other).name
            for other in locks.referenced(self.workspace, self._task(name).lock).values()
        ]
        return [PROVENANCE.format(task=other) for other in read if not self._is_recorded(other)]

    @_plainly
    def record_files(self, wildcards: Any) -> list[str]:
        """Those of a record that exists are plain inputs, so a clone fits nothing."""
        if not self._is_recorded(wildcards.task):
            return [path.format(task=wildcards.task) for path in (*TABLES, VERDICTS)]
        return [str(self.workspace.record_folder(self._task(wildcards.task).lock) / records.VERDICTS)]

    @_plainly
    def figure_requests(self, wildcards: Any) -> list[Path]:
        return list(self.workspace.registrations.glob(f"{self._task(wildcards.task).lock.study}.figures.y*ml"))

    # What each job asks for

    def _read(self, name: str, key: str) -> Order:
        return Order.model_validate(json.loads(Path(ORDER.format(task=name, key=key)).read_text()))

    def asks(self, resource: str, unit: int = 1) -> Callable[[Any], int | None]:
        def amount(wildcards: Any) -> int | None:
            asked: int = math.ceil(getattr(self._order(wildcards.task, wildcards.key).batch, resource) / unit)
            return None if resource == "gpus" and not asked else max(asked, 1)  # to Slurm, 0 can mean "all"

        return amount

    # The steps after the fits, which run inside Snakemake's own process

    def warm_up(self) -> None:
        """Import what draws figures while the fits start."""
        if self._reused and not any(self._task(n).is_reproduction or self._task(n).lock.is_pilot for n in self._reused):
            threading.Thread(target=import_module, args=["switchback.report.figures.drawing"], daemon=True).start()

    @staticmethod
    def wind_up() -> None:
        """Or Snakemake would wait a second for its scheduler's timers, then collect garbage only to exit."""
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.cancel()
        gc.freeze()

    @_plainly
    def choose(self, name: str) -> None:
        choices = [choice.model_dump(mode="json") for choice in self._task(name).plan().choices]
        write_atomically(Path(CHOICE.format(task=name)), json_text(choices))

    @_plainly
    def tabulate(self, name: str) -> None:
        task = self._task(name)
        for file, text in recording.tables(self.workspace, task.lock, task.outcomes()).items():
            write_atomically(Path(WORK.format(task=name), file), text)

    @_plainly
    def judge(self, name: str) -> None:
        text = recording.verdicts(self.workspace, self._task(name).lock, self._texts(name, TABLES))
        write_atomically(Path(VERDICTS.format(task=name)), text)

    @staticmethod
    def _texts(name: str, patterns: list[str]) -> dict[str, str]:
        paths = [Path(pattern.format(task=name)) for pattern in patterns]
        return {path.name: path.read_bytes().decode() for path in paths}

    @_plainly
    def record(self, name: str) -> None:
        task = self._task(name)
        if not records.exists(self.workspace, task.lock):
            recording.keep(self.workspace, task.lock, task.outcomes(), self._texts(name, [*TABLES, VERDICTS]))
        self._copy(task, records.PROVENANCE)

    @_plainly
    def audit(self, name: str) -> None:
        from switchback.report import publishing

        publishing.write_audit(self.workspace, self._task(name).lock.study)
        self._copy(self._task(name), "audit.json")

    @_plainly
    def draw(self, name: str) -> None:
        from switchback.report.figures import drawing

        drawing.redraw(self._task(name).recorded)
        shutil.copytree(self.workspace.record_folder(self._task(name).lock) / "figures", FIGURES.format(task=name))

    @_plainly
    def redraw_all(self) -> None:
        from switchback.report import publishing

        publishing.draw(self.workspace, self.workspace.studies(), 1)

    @_plainly
    def write_pages(self, name: str) -> None:
        from switchback.report import publishing

        publishing.write_pages(self.workspace, self._task(name).lock.study)
        self._copy(self._task(name), "README.md")

    def _copy(self, task: Task, file: str) -> None:
        shutil.copyfile(self.workspace.record_folder(task.lock) / file, Path(WORK.format(task=task.name), file))

    @_plainly
    def compare(self, name: str) -> None:
        """A difference is this job's result and not its failure, which `--retries` would try again."""
        result = self._task(name).compare(self._reused.get(name, 0))
        write_atomically(Path(COMPARISON.format(task=name)), result.model_dump_json(indent=1))
        print(result.text, flush=True)

    @staticmethod
    def require_identical(comparisons: list[str]) -> None:
        if REQUEST not in os.environ and any(json.loads(Path(p).read_text())["differences"] for p in comparisons):
            raise import_module("snakemake.exceptions").WorkflowError("not reproduced")
