"""Run a readout and a tuned function through a real one-node Slurm, cancel a job, and compare with local runs.

Needs root, and Debian's slurmctld, slurmd and munge. The daemons talk over loopback, keep all their state in a
temporary folder, and are stopped at the end.
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from pydoc_data.topics import topics

SLURM_CONF = """\
ClusterName=check
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
MinJobAge=300
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
PartitionName=main Nodes=ALL Default=YES State=UP
"""
STUDY = """\
title: The paper's grid, small, on two seeds
seen: This is a check of the cluster profile.
extends: traverse-seed0
corpus: english.txt
protocol: {preset: quick, max_epochs: 12}
features: {preset: addressed, units: 128}
seeds: [900, 901]
keep: [S2, G1]
"""
STUDIES = ("check", "tuned")
WITHOUT_ACCOUNTING = ["--slurm-status-command", "squeue", "--slurm-no-account"]
QUICK_POLLING = ["--slurm-init-seconds-before-status-checks", "3", "--seconds-between-status-checks", "3"]


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            sys.exit(f"timed out waiting for {what}")
        time.sleep(0.2)
    return result


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def start_slurm(folder, stack):
    def daemon(*command):
        log = stack.enter_context((folder / f"{command[0]}.log").open("w"))
        process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        stack.callback(process.terminate)

    folder.chmod(0o755)
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(secrets.token_bytes(128))
    (folder / "slurm.conf").write_text(SLURM_CONF.format(host=socket.gethostname().split(".")[0], folder=folder))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    # The executor clears SLURM_* inside jobs, and srun would then look for a controller in DNS.
    (folder / "bin").mkdir()
    (folder / "bin" / "srun").touch(0o755)
    (folder / "bin" / "srun").write_text(
        f'#!/bin/sh\nSLURM_CONF={folder}/slurm.conf exec {shutil.which("srun")} "$@"\n'
    )
    os.environ["PATH"] = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
    files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    daemon("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
    wait_for((folder / "munge.socket").exists, "munged")
    daemon("slurmctld", "-D")
    daemon("slurmd", "-D")
    stack.callback(output, "scancel", "--user=root")
    wait_for(lambda: output("sinfo", "--noheader", "--format=%T") == "idle", "an idle node", 30)


def prepare(workspace):
    command = [sys.executable, "-m", "switchback"]
    subprocess.run([*command, "init", workspace, "--paper"], check=True)
    (workspace / "english.txt").write_text("\n".join(topics.values()))
    (workspace / "registrations" / "check.yaml").write_text(STUDY)
    for arguments in (["new", "tuned", "--template", "tuned"], ["freeze", "check"], ["freeze", "tuned"]):
        subprocess.run([*command, "-C", workspace, *arguments], check=True)
    return [*command, "-C", workspace, "run", *STUDIES]


def main():
    if missing := [name for name in ("munged", "slurmctld", "slurmd") if not shutil.which(name)]:
        sys.exit(f"{', '.join(missing)} not found: as root, apt-get install slurmctld slurmd munge")
    os.environ.pop("SWITCHBACK_CACHE", None)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        start_slurm(folder, stack)
        local, cluster = folder / "local", folder / "cluster"
        options = ["--profile", cluster / "workflow/profiles/slurm", "--max-threads", "2", "--jobs", "2"]
        run = subprocess.Popen([*prepare(cluster), "--", *options, *WITHOUT_ACCOUNTING, *QUICK_POLLING])
        stack.callback(run.terminate)
        wait_for(lambda: any(cluster.glob("cache/values/checkpoint/*")) or run.poll() is not None, "a checkpoint")
        job = output("squeue", "--noheader", "--states=running", "--format=%i")
        output("scancel", job)
        if run.wait(600):
            sys.exit("the run on Slurm failed")
        states = output("squeue", "--noheader", "--states=all", "--format=%T").split()
        subprocess.run(prepare(local), check=True, stdout=subprocess.DEVNULL)
        names = ("cells.csv", "traces.csv", "blocks.csv", "verdicts.json")
        paths = [f"results/{study}/{name}" for study in STUDIES for name in names]
        differing = [path for path in paths if (local / path).read_bytes() != (cluster / path).read_bytes()]
        print(f"Slurm's jobs: {', '.join(sorted(states))}")
        if differing or "CANCELLED" not in states:
            sys.exit(f"these differ from the local record: {differing}" if differing else "no job was cancelled")
        print(f"Identical to the local records: {', '.join(names)}")


if __name__ == "__main__":
    main()
