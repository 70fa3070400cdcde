"""A workspace to test in, and a small study."""

import contextlib
import csv
import io
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from unittest import mock

from switchback.cli import main
from switchback.storage.files import digest_of
from switchback.workflow import jobs
from switchback.workflow import plan
from switchback.pipeline import collection
from switchback.workflow.progress import Reporter
from switchback.pipeline.store import Store
from switchback.storage import records as record
from switchback.storage import locks as versions
from switchback.storage.workspace import Workspace

REPOSITORY = Path(__file__).parents[1]
ENGLISH = "\n".join(topics[name] for name in sorted(topics))
RECORD = [name for name in record.FILES if name != record.PROVENANCE]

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
class Lab:
    root: Path

    @staticmethod
    def create(root):
        lab = Lab(root)
        lab.write("text.txt", ENGLISH[:60_000])
        return lab

    @property
    def workspace(self):
        return Workspace(self.root)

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
        origin["files"] = {name: record.text_digest(self.read(f"results/{study}/{name}")) for name in RECORD}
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
        return [sys.executable, "-m", "switchback", "-C", str(self.root), *arguments]

    def snakemake(self, *arguments):
        command = [sys.executable, "-m", "snakemake", "-s", REPOSITORY / "workflow" / "Snakefile", "--cores", "2"]
        return subprocess.run([*command, *arguments], cwd=self.root, capture_output=True, text=True, check=False)

    def git(self, *arguments):
        subprocess.run(["git", *arguments], cwd=self.root, check=True, capture_output=True)

    def commit(self):
        if not (self.root / ".git").exists():
            self.write(".gitignore", "cache\n.switchback\n")
            self.git("init")
        self.git("add", "-A")
        self.git("commit", "-m", "Step")

    def register(self, study, text):
        return self.write(f"registrations/{study}.yaml", text)

    def freeze(self, study, text):
        self.register(study, text)
        self.cli("freeze", study)
        return self.lock(study)

    def lock(self, study):
        return versions.latest(self.workspace, study)

    def refusal(self, text):
        self.register("draft", text)
        return self.cli("check", "draft", status=2).err

    def fit(self, study, threads=1):
        """What Snakemake's jobs do, without starting it."""
        store = Store(self.workspace, self.lock(study))
        for job in plan.jobs_of(store):
            jobs.fit(job, threads, Reporter(self.root / ".switchback" / "job.fitted"))
        return store

    def record(self, study, text=None):
        if text:
            self.freeze(study, text)
        collection.record_study(self.fit(study), with_failures=False)
        return self.judged(study)

    def judged(self, study, *arguments):
        return json.loads(self.cli("judge", study, "--json", *arguments).out)


def words(judged):
    return {name: claim["verdict"] for name, claim in judged["claims"].items()}
