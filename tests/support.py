"""A workspace to test in, and a small study."""

import contextlib
import csv
import io
import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from unittest import mock

import yaml

import switchback
from switchback.model.outcome import Outcome, Status
from switchback.model.values import digest_of, text_digest
from switchback.storage import locks, records
from switchback.storage.workspace import Workspace

REPOSITORY = Path(__file__).parents[1]
ENGLISH = "\n".join(topics[name] for name in sorted(topics))
RECORD = [name for name in records.FILES if name != records.PROVENANCE]

SMALL = """\
title: A small study
seen: Nothing.
corpus: text.txt
protocol: {preset: quick, train_chars: 6000, valid_chars: 1000, test_chars: 1000, batch_size: 500, max_epochs: 6}
features: [{preset: tanh, units: 20}, {preset: addressed, units: 40}]
seeds: [5]
cells:
  - {optimizer: traverse, stride: 0.1, grade: 0.1, leg: [2, 16]}
  - {optimizer: traverse, stride: 0.01, grade: 1, leg: 2}
anchor: {optimizer: straight, stride: eta_eff}
claims:
  H1:
    says: Short legs tie.
    cells: leg == 2 and grade < 1
    holds: count(abs(delta) <= 0.5) >= 2
    alternative: {says: They lose., holds: all(delta > 0.5)}
  H2:
    says: Long legs win by a bit.
    cells: leg == 16
    holds: all(delta < -1)
promote: H1
"""


@dataclass
class Result:
    status: int
    out: str
    err: str


@dataclass
class Project:
    root: Path

    @property
    def workspace(self):
        return Workspace(self.root)

    def with_text(self):
        """Add the corpus that SMALL reads."""
        self.write("text.txt", ENGLISH[:60_000])
        return self

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        return (self.root / name).read_text()

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new, 1))

    def rows(self, study, name="cells.csv"):
        return list(csv.DictReader(io.StringIO(self.read(f"results/{study}/{name}"))))

    def record_bytes(self, study):
        return {name: (self.root / "results" / study / name).read_bytes() for name in RECORD}

    def rehash(self, study):
        """What a careful forger would do after editing a record."""
        origin = json.loads(self.read(f"results/{study}/provenance.json"))
        origin["files"] = {name: text_digest(self.read(f"results/{study}/{name}")) for name in origin["files"]}
        self.write(f"results/{study}/provenance.json", json.dumps(origin))

    def forge_lock(self, study, old, new):
        """Edit a recorded study's lock, and make every digest agree with it."""
        path, digest = f"registrations/{study}.lock.json", self.lock(study).digest
        self.edit(path, old, new)
        forged = digest_of({key: value for key, value in json.loads(self.read(path)).items() if key != "digest"})
        for name in (path, f"results/{study}/verdicts.json", f"results/{study}/provenance.json"):
            self.edit(name, digest, forged)
        self.rehash(study)

    def cli(self, *arguments, status=0):
        """The command, in this process. An exception that escapes it would have been a traceback."""
        from switchback.cli import main

        out, err = io.StringIO(), io.StringIO()
        with (
            mock.patch.object(sys, "argv", ["switchback", "-C", str(self.root), *map(str, arguments)]),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            try:
                main()
            except SystemExit as end:
                result = Result(end.code or 0, out.getvalue(), err.getvalue())
        assert status is None or result.status == status, result.out + result.err
        return result

    def command(self, *arguments):
        return [sys.executable, "-m", "switchback", "-C", str(self.root), *map(str, arguments)]

    def run(self, *arguments, status=0):
        """The command, in a process of its own."""
        done = subprocess.run(self.command(*arguments), capture_output=True, text=True, timeout=600)
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return Result(done.returncode, done.stdout, done.stderr)

    def git(self, *arguments):
        return subprocess.run(["git", *arguments], cwd=self.root, check=True, capture_output=True, text=True).stdout

    def commit(self):
        if not (self.root / ".git").exists():
            self.git("init", "--initial-branch=main")
        if not (self.root / ".gitignore").exists():
            self.write(".gitignore", "/cache/\n/reports/\n/.switchback/\n/.snakemake/\n__pycache__/\n")
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", "Step")

    def register(self, study, text):
        return self.write(
            f"registrations/{study}.yaml", text if isinstance(text, str) else yaml.safe_dump(text, sort_keys=False)
        )

    def freeze(self, study, text=None):
        from switchback.lifecycle import freezing

        if text:
            self.register(study, text)
        return freezing.freeze(self.workspace, study)

    def lock(self, study):
        return locks.latest(self.workspace, study)

    def refusal(self, text):
        self.register("draft", text)
        return self.cli("check", "draft", status=2).err

    def load(self, study):
        from switchback.lifecycle.recorded import RecordedStudy

        return RecordedStudy(self.workspace, self.lock(study))

    def task(self, study, **options):
        from switchback.workflow.tasks import Task

        return Task(self.workspace, self.lock(study), **options)

    def run_jobs(self, task, threads=1, **options):
        """What Snakemake's fit jobs do, without starting it."""
        from switchback.model.experiment import Capacity
        from switchback.workflow.jobs import FitJob
        from switchback.workflow.progress import Reporter

        capacity = Capacity(threads, 8 * 10**9)
        task.lock.experiment.fetch(task.lock, task.site)
        for stage in (task.tuning_fits, task.judged_fits):
            task.announce(stage())
            for batch in task.batches(stage(), capacity):
                FitJob(task, list(batch.fits), capacity, Reporter(), **options).fit()
        return task

    def fit(self, study, text=None, threads=1, record_failures=False):
        """Run the experiment in this process, and record it. With `text`, freeze that first."""
        from switchback.lifecycle import recording

        if text:
            self.freeze(study, text)
        task = self.run_jobs(self.task(study), threads, goes_on_after_failures=record_failures)
        recording.write(self.workspace, task.lock, task.outcomes())
        return self.load(study)

    def reproduce(self, study, claim=None):
        """Refit in this process, and compare with the record."""
        return self.run_jobs(self.task(study, is_reproduction=True, claim=claim)).compare()

    def record(self, study, score):
        """Record `score(settings, seed)`, a number, a mapping or an Outcome, without running the experiment."""
        from switchback.judge import tuning
        from switchback.lifecycle import provenance, recording

        lock, outcomes = self.lock(study), {}

        def fill(fits):
            for fit in (fit for fit in fits if fit not in outcomes):
                found = score(lock.cells[fit.cell].settings, fit.seed)
                if not isinstance(found, Outcome):
                    found = Outcome(Status.OK, found if isinstance(found, dict) else {lock.columns.metric: found})
                found.provenance.setdefault("environment", provenance.environment())
                outcomes[fit] = found

        fill(lock.tuning_fits)
        fill(tuning.plan_of(lock, outcomes).fits)
        recording.write(self.workspace, lock, outcomes, None if lock.experiment.is_run_here else "seed\n")
        return self.load(study)

    def judged(self, study, *arguments):
        return json.loads(self.cli("judge", study, "--json", *arguments).out)

    def snakemake(self, *arguments):
        """Plain Snakemake, as a user of a workspace starts it."""
        switchback.init(self.root)
        command = [sys.executable, "-m", "snakemake", "--cores", "2", *arguments]
        return subprocess.run(command, cwd=self.root, capture_output=True, text=True, check=False)


def words(judged):
    """Each claim's verdict, from a judged study or from its JSON."""
    if isinstance(judged, dict):
        return {name: claim["verdict"] for name, claim in judged["claims"].items()}
    return {name: str(claim.verdict) for name, claim in judged.claims.items()}


def shell(commands, folder, environment=None):
    done = subprocess.run(["bash", "-ec", commands], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def follow(page, folder, environment=None, on_entering=lambda project: {}):
    """Run a docs page's `sh` blocks, and save each block that comes after a line ending in "as `path`:"."""
    import os

    environment = environment or os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    text, said = (REPOSITORY / "docs" / page).read_text(), ""
    for path, language, block in re.findall(r"(?:as\s`(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", text, re.S | re.M):
        if path:
            Project(folder).write(path, block)
        elif language == "sh":
            said += shell(block, folder, environment)
            if moved := re.search(r"^cd (\S+)", block, re.MULTILINE):
                folder /= moved[1]
                environment = environment | on_entering(Project(folder))
    return said
