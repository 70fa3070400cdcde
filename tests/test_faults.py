"""Interruptions. `make kill-check` runs the random kills 50 times over."""

import errno
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from support import SMALL

import switchback
from switchback.experiments.readout.training import Trainer
from switchback.storage.cache import Cache

KILLS = int(os.environ.get("SWITCHBACK_TEST_KILLS", 4))
LONGER = SMALL.replace("max_epochs: 6", "max_epochs: 150, patience: 150").replace(
    "cells:\n", "cells:\n  - {optimizer: angle}\n", 1
)


def start(lab):
    return subprocess.Popen(
        lab.command("run", "small"), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    )


def descendants(process, word):
    found = []
    with suppress(psutil.Error):
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [child] if word in child.cmdline() else []
    return found


def interrupt(process, how):
    if how in ("ctrl-c", "everything"):
        os.killpg(process.pid, signal.SIGINT if how == "ctrl-c" else signal.SIGKILL)
        return True
    victims = descendants(process, how)
    for victim in victims:
        with suppress(psutil.Error):
            victim.kill()
    return bool(victims)


def test_kills_at_random_moments_end_in_the_same_bytes(lab, other_lab):
    other_lab.fit("small", LONGER)
    lab.freeze("small", LONGER)
    chance, kills, finished = random.Random(0), 0, 0
    while True:
        process = start(lab)
        how = ["switchback.workflow.jobs", "snakemake", "ctrl-c", "everything"][kills % 4]
        while process.poll() is None and not descendants(process, "switchback.workflow.jobs"):
            time.sleep(0.05)
        time.sleep(chance.uniform(0, 3))
        if kills < KILLS and process.poll() is None:
            kills += interrupt(process, how)
        said = process.communicate(timeout=120)[0]
        assert "Traceback" not in said, said
        if process.returncode == 0:
            assert lab.record_bytes("small") == other_lab.record_bytes("small")
            lab.cli("verify")
            finished += 1
            if kills >= KILLS:
                break
            for folder in ("results", "cache"):
                shutil.rmtree(lab.root / folder, ignore_errors=True)
    print(f"{kills} kills; {finished} finished records, all identical")


@pytest.mark.parametrize("writes_before_it_fills", [0, 5, 14, 21])
def test_a_full_disk_loses_at_most_an_epoch(lab, recorded_bytes, monkeypatch, writes_before_it_fills):
    lab.freeze("small", SMALL)
    save, step, steps, writes = Cache.save, Trainer.step, [], iter(range(10**6))

    def save_until_full(*arguments):
        if next(writes) == writes_before_it_fills:
            raise OSError(errno.ENOSPC, "No space left on device")
        save(*arguments)

    monkeypatch.setattr(Cache, "save", save_until_full)
    monkeypatch.setattr(Trainer, "step", lambda self, fits, rows: (steps.append(len(fits)), step(self, fits, rows)))
    with pytest.raises(OSError, match="No space"):
        lab.fit("small")
    lab.fit("small")
    assert lab.record_bytes("small") == recorded_bytes
    assert sum(steps) <= 12 * (8 * 6 + 4)  # 8 fits of 6 epochs, and one epoch again for a job's 4


@pytest.mark.slow
def test_runs_at_once_in_one_workspace_and_on_one_cache(lab, other_lab, recorded_bytes):
    other_lab.write("config/config.yaml", f"cache: {lab.root / 'cache'}")
    for each in (lab, other_lab):
        each.freeze("small", SMALL)
    for process in [start(lab), start(lab), start(other_lab)]:
        said = process.communicate(timeout=200)[0]
        assert process.returncode == 0, said
    assert lab.record_bytes("small") == other_lab.record_bytes("small") == recorded_bytes


def test_terminating_a_background_run_leaves_no_job_behind(lab):
    lab.freeze("small", LONGER.replace("150", "5000"))
    process = subprocess.Popen(
        ["sh", "-c", 'trap "" INT; exec "$@"', "sh", *lab.command("run", "small")], stderr=subprocess.PIPE
    )
    while not descendants(process, "switchback.workflow.jobs"):
        assert process.poll() is None
        time.sleep(0.05)
    process.terminate()
    assert b"the same command goes on" in process.communicate(timeout=25)[1]
    assert process.returncode == 130
    assert not lab.workspace.is_running("small")


def test_plain_snakemake_goes_on_after_everything_was_killed(lab):
    lab.freeze("small", LONGER)
    lab.write("config/config.yaml", "studies: [small]")
    switchback.init(lab.root)
    command = [sys.executable, "-m", "snakemake", "--cores", "2"]
    process = subprocess.Popen(command, cwd=lab.root, stderr=subprocess.DEVNULL, start_new_session=True)
    while not descendants(process, "switchback.workflow.jobs"):
        assert process.poll() is None
        time.sleep(0.05)
    interrupt(process, "everything")
    process.wait()
    done = lab.snakemake()
    assert done.returncode == 0, done.stderr
    assert len(lab.load("small").outcomes) == 10
