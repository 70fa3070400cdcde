"""Sweeps of a user's own code, from start to exit: Switchback beside Hydra, bare joblib and Optuna.

Every tool runs the same function on the same grid, with one process for each core and one thread in each, and must give
the same scores. Switchback's time includes the record, the audit, the figures and the report.

    python benchmarks/sweeps.py [SECTION ...] [--scale 0.1] [--tools switchback joblib]
"""

import argparse
import csv
import json
import math
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from timing import header, row

from switchback.workflow import machine

WORK = {
    "torch": """
import torch

def run(settings, seed):
    torch.manual_seed(seed)
    x = torch.randn(2048, 40)
    y = (x @ torch.randn(40, 10)).argmax(1)
    model = torch.nn.Sequential(torch.nn.Linear(40, 128), torch.nn.ReLU(), torch.nn.Linear(128, 10))
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3 * (1 + settings["n"] / 100))
    for step in range(1400):
        batch = slice(step % 16 * 128, step % 16 * 128 + 128)
        loss = torch.nn.functional.cross_entropy(model(x[batch]), y[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return {"loss": loss.item()}
""",
    "jax": """
import jax, jax.numpy as jnp, numpy as np

def loss_of(weights, x, y):
    return jnp.mean((jnp.tanh(x @ weights[0]) @ weights[1] - y) ** 2)

@jax.jit
def step(weights, x, y, lr):
    loss, gradients = jax.value_and_grad(loss_of)(weights, x, y)
    return [w - lr * g for w, g in zip(weights, gradients)], loss

def run(settings, seed):
    draw = np.random.default_rng(seed).standard_normal
    x, y, *weights = (jnp.asarray(draw(shape, "f") / 4) for shape in [(256, 40), (256, 10), (40, 128), (128, 10)])
    for _ in range(1500):
        weights, loss = step(weights, x, y, 0.05 * (1 + settings["n"] / 100))
    return {"loss": float(loss)}
""",
    "sklearn": """
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

def run(settings, seed):
    x, y = load_digits(return_X_y=True)
    model = RandomForestClassifier(100, max_depth=8 + settings["n"], random_state=seed).fit(x[:1200], y[:1200])
    return {"loss": 1 - model.score(x[1200:], y[1200:])}
""",
    "instant": """
def run(settings, seed):
    return {"loss": 1 + settings["n"] + seed / 1000}
""",
    "uneven": """
def run(settings, seed):
    return {"loss": sum(n % 7 for n in range(400_000 * (100 if settings["n"] % 20 == 19 else 1))) + seed}
""",
}
SCRIPT = """
import sys
from work import run

print("loss:", run({"n": int(sys.argv[1])}, int(sys.argv[2]))["loss"])
"""
AS_COMMAND = """
import subprocess, sys

def run(settings, seed):
    printed = subprocess.check_output([sys.executable, "train.py", str(settings["n"]), str(seed)])
    return {"loss": float(printed.split()[-1])}
"""
PEERS = {
    "hydra": """
import hydra

@hydra.main(version_base=None)
def main(config):
    from {module} import run

    with open("scores", "a") as scores:
        print(run(dict(n=config.n), config.seed)["loss"], file=scores)

if __name__ == "__main__":
    main()
""",
    "joblib": """
import joblib

def fit(n, seed):
    from {module} import run

    return run(dict(n=n), seed)["loss"]

found = joblib.Parallel({cores})(joblib.delayed(fit)(n, seed) for seed in range({seeds}) for n in range({cells}))
print(*found, file=open("scores", "w"))
""",
    "optuna": """
import multiprocessing, optuna

def opened():
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend("journal"))
    sampler = optuna.samplers.RandomSampler()
    return optuna.create_study(study_name="s", storage=storage, sampler=sampler, load_if_exists=True)

def objective(trial):
    from {module} import run

    return run(dict(n=trial.suggest_int("n", 0, {cells})), trial.suggest_int("seed", 0, {seeds}))["loss"]

def work(_):
    study = opened()
    while study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.WAITING]):
        study.optimize(objective, n_trials=1)

if __name__ == "__main__":
    study = opened()
    for seed in range({seeds}):
        for n in range({cells}):
            study.enqueue_trial(dict(n=n, seed=seed))
    with multiprocessing.Pool({cores}) as pool:
        pool.map(work, range({cores}))
    print(*(trial.value for trial in study.trials[: {seeds} * {cells}]), file=open("scores", "w"))
""",
}
TOOLS = {"switchback": "Switchback", "hydra": "Hydra with joblib", "joblib": "bare joblib", "optuna": "Optuna"}


@dataclass
class Sweep:
    title: str
    work: str
    cells: int
    seeds: int
    tools: tuple[str, ...] = tuple(TOOLS)
    is_command: bool = False


SECTIONS = {
    "torch": [Sweep("PyTorch", "torch", 20, 2)],
    "torch-long": [Sweep("PyTorch", "torch", 40, 10, ("switchback", "joblib"))],
    "jax": [Sweep("JAX", "jax", 10, 2)],
    "sklearn": [Sweep("scikit-learn", "sklearn", 10, 4)],
    "commands": [Sweep("scikit-learn, as a command", "sklearn", 8, 2, is_command=True)],
    "uneven": [Sweep("one in 20 is 100× longer", "uneven", 20, 4)],
    "instant": [Sweep("instant", "instant", 200, 1), Sweep("instant", "instant", 2, 100, ("switchback",))],
    "many": [Sweep("instant", "instant", 2000, 10, ("switchback", "joblib"))],
}


def timed(command, folder):
    """Seconds from start to exit, and the CPU seconds of every process."""
    single = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC"), "1")
    environment = os.environ | single | {"PYTHONPATH": str(folder)}
    before, started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    return time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def with_switchback(sweep, folder):
    script = {"command": f"{sys.executable} train.py {{n}} {{seed}}", "printed": "loss: {loss}"}
    registration = {
        "title": sweep.title,
        "seen": "Nothing.",
        "experiment": (script if sweep.is_command else {"function": "work.py:run"}) | {"metric": "loss"},
        "cells": {"n": list(range(sweep.cells))},
        "anchor": {"n": 0},
        "seeds": list(range(sweep.seeds)),
        "claims": {"H": {"says": "The loss rises.", "cells": "n > 0", "holds": "mean(delta) > 0"}},
    }
    switchback = [sys.executable, "-m", "switchback"]
    timed([*switchback, "init", "."], folder)
    (folder / "registrations" / "sweep.yaml").write_text(json.dumps(registration))
    timed([*switchback, "freeze", "sweep"], folder)
    took = timed([*switchback, "run", "sweep"], folder)
    with (folder / "results" / "sweep" / "cells.csv").open() as table:
        return took, [float(fit["loss"]) for fit in csv.DictReader(table)]


def with_peer(tool, sweep, folder):
    cores, module = machine.cores(), "as_command" if sweep.is_command else "work"
    (folder / "as_command.py").write_text(AS_COMMAND)
    (folder / "sweep.py").write_text(PEERS[tool].format(module=module, cores=cores, **vars(sweep)))
    grid = ["-m", f"+seed=range({sweep.seeds})", f"+n=range({sweep.cells})"]
    options = [*grid, "hydra/launcher=joblib", f"hydra.launcher.n_jobs={cores}"] if tool == "hydra" else []
    took = timed([sys.executable, "sweep.py", *options], folder)
    return took, list(map(float, (folder / "scores").read_text().split()))


def measure(sweep, tools):
    fits, shown, expected = sweep.cells * sweep.seeds, {}, None
    for tool in (tool for tool in tools if tool in sweep.tools):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "work.py").write_text(WORK[sweep.work])
            (folder / "train.py").write_text(SCRIPT)
            is_ours = tool == "switchback"
            (seconds, cpu), scores = with_switchback(sweep, folder) if is_ours else with_peer(tool, sweep, folder)
        expected = expected or sorted(scores)
        if len(scores) != fits or not all(map(math.isclose, sorted(scores), expected)):
            raise RuntimeError(f"{tool} gave other scores on {sweep.title}")
        shown[tool] = f"{seconds:.1f} s" + f" ({1000 * cpu / fits:.1f} ms of CPU a fit)" * is_ours
    row(f"{sweep.cells:,} cells × {sweep.seeds} seeds, {sweep.title}", *(shown.get(tool, "") for tool in tools))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--scale", type=float, default=1.0, help="multiply the number of cells by this")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - SECTIONS.keys():
        parser.error(f"no such section: {', '.join(unknown)}")
    header(f"fits, on {machine.cores()} cores", *map(TOOLS.get, arguments.tools))
    for sweep in (sweep for name in arguments.sections or SECTIONS for sweep in SECTIONS[name]):
        sweep.cells = max(2, round(sweep.cells * arguments.scale))
        measure(sweep, arguments.tools)


if __name__ == "__main__":
    main()
