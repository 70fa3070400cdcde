"""Switchback beside its peers. Prints the Markdown tables of docs/performance.md. Run it on an idle Linux machine."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

DEFAULT = ["sweeps", "commands", "life-cycle", "tutorial", "steps", "features", "readout", "scaling", "study"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sections", nargs="*", default=DEFAULT, help=f"default: {' '.join(DEFAULT)}; also: paging")
parser.add_argument("--cores", type=int, default=2)
parser.add_argument("--study-chars", type=int, default=200_000, help="2000000 is the paper's budget")
parser.add_argument("--study-rounds", type=int, default=1)
arguments = parser.parse_args()

# Before any numerical library is imported, since they size their thread pools by it.
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.cores])
for variable in ("SWITCHBACK_CACHE", "SWITCHBACK_CORPUS", "NUMBA_CACHE_DIR"):
    os.environ.pop(variable, None)

import commands  # noqa: E402

for section in arguments.sections:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        match section:
            case "steps":
                import kernels

                kernels.steps(one_core=arguments.cores == 1)
                if arguments.cores > 1:
                    subprocess.run([sys.executable, __file__, "steps", "--cores=1"], check=True)
            case "features":
                import kernels

                kernels.features()
            case "sweeps":
                subprocess.run([sys.executable, Path(__file__).with_name("sweeps.py")], check=True)
            case "readout":
                subprocess.run(
                    [sys.executable, Path(__file__).with_name("kernels.py"), "serial", "rates", "seeds"], check=True
                )
            case "life-cycle":
                commands.life_cycle(folder)
            case "tutorial":
                commands.tutorial(folder)
            case "commands":
                commands.quick_commands(folder)
            case "scaling":
                commands.scaling(folder)
            case "study":
                commands.study(folder, arguments.study_chars, arguments.study_rounds)
            case "paging":
                commands.paging(folder)
            case _:
                parser.error(f"no section '{section}'")
