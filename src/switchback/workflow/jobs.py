"""The work behind each Snakemake rule. Each action imports only what it needs, since every job starts afresh."""

import argparse
import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

from switchback.model.errors import InputError, SwitchbackError, explain
from switchback.storage.files import json_text, mutex, write_atomically
from switchback.workflow import plan
from switchback.pipeline import collection
from switchback.workflow.progress import Reporter
from switchback.pipeline.store import Store
from switchback.storage import ledger
from switchback.records import activity
from switchback.registration import edits
from switchback.storage.workspace import Workspace


def fit(job: plan.Job, threads: int, reporter: Reporter) -> None:
    store, wanted = job.store, job.missing()
    os.environ.setdefault("NUMBA_CACHE_DIR", str(store.cache.folder.absolute() / "compiled"))
    with ExitStack() as held:
        held.enter_context(mutex(activity.running_lock(store.workspace, store.lock.study), shared=True))
        held.enter_context(store.cache.lock("jobs", shared=True))
        reporter.update("waiting for another run of the same fits", job.most_epochs(wanted))
        for key in sorted(map(store.fit_key, wanted)):
            held.enter_context(store.cache.lock(f"fit-{key}"))
        if missing := [fit for fit in wanted if not store.is_finished(fit)]:  # another run may have done some
            ledger.enter(store.workspace, store.lock, missing)
            if store.lock.readout:
                from switchback.experiments.readout.job import fit_readouts

                fit_readouts(store, missing, threads, reporter)
            else:
                from switchback.experiments.function import call_function

                call_function(store, missing, reporter)
    reporter.update("", 0)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["fit", "record", "compare", "publish"])
    parser.add_argument("--study", required=True)
    parser.add_argument("--marker", type=Path, required=True, help="the rule's output")
    parser.add_argument("--job")
    parser.add_argument("--mode", default="record")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--record-failures", action="store_true")
    parser.add_argument("--cache")
    parser.add_argument("--corpus")
    parser.add_argument("--cells-per-job", type=int)
    return parser.parse_args()


def _perform(arguments: argparse.Namespace) -> None:
    overrides = {key: getattr(arguments, key) for key in ("cache", "corpus", "cells_per_job")}
    workspace = Workspace(Path(), overrides)
    lock = edits.unchanged_lock(workspace, arguments.study)
    store = Store(workspace, lock, apart=arguments.mode == "reproduce")
    if arguments.action == "fit":
        job = next((job for job in plan.jobs_of(store) if job.name == arguments.job), None)
        if job is None:
            raise InputError(f"{lock.study} was amended while it was running; run it again")
        fit(job, arguments.threads, Reporter(arguments.marker))
    elif arguments.action == "record":
        collection.record_study(store, with_failures=arguments.record_failures)
        from switchback.report.index import write_index

        write_index(workspace)
    elif arguments.action == "compare":
        print(collection.compare_with_record(store))
    else:
        from switchback.report import publishing

        publishing.publish(workspace, [lock.study], arguments.threads)
        shutil.copytree(workspace.record_folder(lock) / "figures", arguments.marker)
    arguments.marker.touch()


def main() -> None:
    arguments = _arguments()
    try:
        _perform(arguments)
    except KeyboardInterrupt:
        sys.exit(130)
    except (SwitchbackError, OSError) as error:
        message, status = explain(error)
        print(message, file=sys.stderr)
        # `switchback run` shows this in place of Snakemake's account of the failure.
        write_atomically(arguments.marker.with_suffix(".error"), json_text([message, status]))
        sys.exit(status)


if __name__ == "__main__":
    main()
