"""Interleaved timing, and tables of its results."""

import statistics
import subprocess
import time
from contextlib import suppress

import psutil

SETTLE = 0.12  # seconds for one library's spinning threads to sleep before the next is timed


def interleave(contestants, rounds):
    """Each contestant does some work and returns how much. Gives each one's seconds per unit, round by round."""
    samples = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, work in contestants.items():
            time.sleep(SETTLE)
            started = time.perf_counter()
            amount = work()
            samples[name].append((time.perf_counter() - started) / amount)
    return samples


def spread(samples, scale=1.0):
    """The median, and half the range as a share of it."""
    median = statistics.median(samples)
    return f"{median * scale:.3g}" + (f" ±{(max(samples) - min(samples)) / 2 / median:.0%}" if samples[1:] else "")


def ratio(theirs, ours):
    return statistics.median(theirs) / statistics.median(ours)


def header(*names):
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}", flush=True)


def row(*fields):
    print(f"| {' | '.join(map(str, fields))} |", flush=True)


def watch(command):
    """Run a command. Gives its seconds, and the most memory that any of its processes held beyond mapped files."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    while process.poll() is None:
        with suppress(psutil.Error):
            for memory in (each.memory_info() for each in [process, *process.children(recursive=True)]):
                peak = max(peak, memory.rss - getattr(memory, "shared", 0))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.25)
    said = process.stderr.read()
    if "error" in said.lower():
        raise RuntimeError(said)
    return time.perf_counter() - started, peak
