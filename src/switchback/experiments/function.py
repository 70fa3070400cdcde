"""A job that runs cells of a user's experiment, each in a process of its own.

A crash therefore costs one cell, and nothing that one cell leaves in memory can reach the next.
"""

import multiprocessing
import time
from collections.abc import Callable
from typing import Any

from switchback.experiments import own as metrics
from switchback.experiments import user_code as plugins
from switchback.model.outcome import Outcome
from switchback.model.lock import COMMON_COLUMNS, FitId, FunctionExperiment
from switchback.workflow.progress import Reporter
from switchback.pipeline.store import Store
from switchback.lifecycle.provenance import environment


def call_function(store: Store, wanted: list[FitId], reporter: Reporter) -> None:
    experiment = store.lock.experiment
    assert isinstance(experiment, FunctionExperiment)
    function = plugins.load(store.workspace.root, experiment.file, experiment.function)
    environment()  # looked up once here, not in every child
    context = multiprocessing.get_context("fork")
    for done, fit in enumerate(wanted):
        reporter.update(f"cell {done + 1} of {len(wanted)}", len(wanted) - done, advance=min(done, 1))
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=_call, args=(function, store, fit, sender))
        child.start()
        sender.close()
        try:
            outcome = receiver.recv()
        except EOFError:
            outcome = None
        child.join()
        receiver.close()
        died = Outcome("failed", provenance={"error": f"its process ended with status {child.exitcode}"})
        store.finish(fit, outcome or died)


def _call(function: Callable[..., Any], store: Store, fit: FitId, sender: Any) -> None:
    started, columns = time.perf_counter(), store.lock.columns
    try:
        returned = function(dict(store.lock.cells[fit.cell].settings), fit.seed)
        taken = {*COMMON_COLUMNS, *columns.settings, *columns.derived}
        outcome = metrics.as_outcome(returned, columns.metric, columns.outcomes, taken)
    except KeyboardInterrupt:
        return
    except (Exception, SystemExit) as error:
        outcome = Outcome.failure(error)
    outcome.provenance["seconds"] = round(time.perf_counter() - started, 3)
    sender.send(outcome)
