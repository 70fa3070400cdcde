"""Runs fits one after another, each in a process of its own. Requests and replies are lines of JSON.

The worker itself never runs a user's code. It imports the libraries that fits use, which takes seconds, and forks once
for each fit, so a fit starts warm and leaves nothing behind. It ends, with all that it started, when its input closes.
"""

import atexit
import contextlib
import ctypes
import gc
import importlib.machinery
import json
import os
import re
import select
import signal
import sys
import threading
import time
import types
import weakref
from pathlib import Path
from typing import Any, NoReturn

import switchback_call
import switchback_guard

LIBRARIES = {
    *("numpy", "scipy", "pandas", "sklearn", "joblib", "threadpoolctl", "sympy", "mpmath", "networkx", "PIL", "yaml"),
    *("torch", "torchgen", "torchvision", "torchmetrics", "lightning", "pytorch_lightning", "einops", "timm"),
    *("jax", "jaxlib", "optax", "flax", "equinox", "chex", "omegaconf", "hydra", "tqdm", "click", "matplotlib"),
    *("numba", "llvmlite", "pydantic", "pydantic_core", "requests", "urllib3", "switchback"),
}
"""Those whose import starts no thread and touches no device. Any other is imported by each fit for itself."""
_NEVER = re.compile(r"(__main__|antigravity|this|readline|rlcompleter|tkinter|turtle|test)(\.|$)|.*\.experimental\b")
_READ_ON_USE = re.compile(r"PYTHONHASHSEED|CUBLAS_WORKSPACE_CONFIG|TOKENIZERS_PARALLELISM|(WANDB|MLFLOW|MASTER|TF)_.*")
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_IS_LINUX = sys.platform == "linux"
_prctl = ctypes.CDLL(None).prctl if _IS_LINUX else lambda option, value: 0


def _preload(names: list[str]) -> set[str]:
    """The modules that are loaded afterwards; or none, if a fork is no longer safe."""
    for name in names:
        top = name.partition(".")[0]
        if (top in LIBRARIES or top in sys.stdlib_module_names) and name not in sys.modules and not _NEVER.match(name):
            with contextlib.suppress(Exception, SystemExit):  # the fit will meet the same error, and report it
                importlib.import_module(name)
    # What the libraries do at exit about their own import is no fit's business, and would take 60 ms of each.
    for finalizer in weakref.finalize._registry:  # type: ignore[attr-defined]
        finalizer.atexit = False
    atexit.unregister(getattr(sys.modules.get("torch._dynamo.utils"), "dump_compile_times", _preload))
    gc.freeze()  # or each fit's collector would copy every page that holds an object
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax._src.xla_bridge")
    has_device = (torch and torch.cuda.is_initialized()) or getattr(jax, "_backends", None)
    return set() if has_device or threading.active_count() > 1 else set(sys.modules)


def _start_afresh(request: dict[str, Any], environment: dict[bytes, bytes]) -> NoReturn:
    os.chdir(request["directory"])
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    environment = environment | {os.fsencode(key): os.fsencode(text) for key, text in request["environment"].items()}
    try:
        os.execvpe(request["arguments"][0], request["arguments"], environment)
    except OSError as error:
        print(f"{request['arguments'][0]}: {error.strerror}", file=sys.stderr)
    os._exit(127)


def _start_warm(request: dict[str, Any], environment: dict[bytes, bytes], preloaded: set[str]) -> None:
    def hear(event: str, given: tuple[Any, ...]) -> None:
        """Code that sets a variable such as XLA_FLAGS expects the library to be imported after that."""
        if event == "os.putenv" and os.getpid() == os.getsid(0):
            name, value = map(os.fsdecode, given)
            frame: Any = sys._getframe(1)
            while frame.f_globals.get("__name__") in ("os", "collections.abc", "_collections_abc"):
                frame = frame.f_back
            file = frame.f_code.co_filename
            is_by_user = "-packages/" not in file or "dotenv" in file
            if is_by_user and os.environ.get(name) != value and not _READ_ON_USE.fullmatch(name):
                switchback_guard.note(request["environment"][switchback_guard.FOLDER], afresh=name)
                _start_afresh(request, environment)

    os.chdir(request["directory"])
    os.environ.update(request["environment"])
    if LIBRARIES & preloaded:
        sys.addaudithook(hear)
    if numpy_random := sys.modules.get("numpy.random"):  # an unseeded fit must not repeat its neighbour's draws
        numpy_random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
    gc.enable()
    switchback_guard.guard_this_fit(preloaded)
    script, *arguments = request["arguments"][1:]
    if script == switchback_call.__file__:
        switchback_call.run_to_exit(lambda: switchback_call.call(*arguments), waits_for_threads=False)
    switchback_call.run_to_exit(lambda: _run_script([script, *arguments]), waits_for_threads=True)


def _run_script(arguments: list[str]) -> None:
    """As `python ARGUMENTS` would."""
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    if arguments[0] == "-m":
        import runpy

        sys.path.insert(0, str(Path.cwd()))
        sys.argv = ["-m", *arguments[2:]]
        runpy._run_module_as_main(arguments[1])  # type: ignore[attr-defined]
    else:
        path = Path(arguments[0]).absolute()
        sys.path.insert(0, str(path.resolve().parent))
        sys.argv, main.__file__ = arguments, str(path)
        main.__loader__ = loader = importlib.machinery.SourceFileLoader("__main__", str(path))
        exec(loader.source_to_code(path.read_bytes(), str(path)), vars(main))


def _wait(child: int, seconds: float | None, requests: int, wakeup: int) -> int | None:
    """The child's status; None if its time ran out, or the job has gone."""
    deadline = seconds and time.monotonic() + seconds
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        ready, _, _ = select.select([requests, wakeup], [], [], deadline and max(deadline - time.monotonic(), 0))
        if ready != [wakeup] or signal.SIGTERM in os.read(wakeup, 4096):
            return None
    return os.waitstatus_to_exitcode(ended[1])


def _stop_all(child: int) -> None:
    """On Linux, a process that left the fit's group, and whose parent has died, is now this worker's child."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                import psutil

                for process in psutil.Process().children(recursive=True):
                    with contextlib.suppress(psutil.Error):
                        process.kill()
                time.sleep(0.001)


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    for stream in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    wakeup, alarm = os.pipe()
    os.set_blocking(alarm, False)
    signal.set_wakeup_fd(alarm)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    del sys.path[0]  # this folder, which PYTHONPATH has too
    switchback_guard.read_rules(os.environ[switchback_guard.RULES])  # these two are cached, for every fit
    for folder in (*sys.path, os.environ[switchback_guard.RULES]):
        switchback_guard.resolved(folder)
    gc.disable()  # it makes importing slower, and leaves holes that each fit would fill, copying their pages
    preloaded = _preload([]) if _IS_LINUX else set()  # macOS's libraries are unsafe after a fork without exec
    environment, imported = dict(os.environb), {}
    for line in requests:
        request = json.loads(line)
        if preloaded and request["preload"]:
            preloaded = _preload(request["preload"])
            imported = switchback_guard.imported(preloaded)
        is_warm, started = preloaded and request["may_be_warm"], time.perf_counter()
        signal.signal(signal.SIGTERM, lambda *_: None)  # which wakes `_wait`
        if not (child := os.fork()):
            try:
                signal.set_wakeup_fd(-1)
                for handled in (signal.SIGCHLD, signal.SIGTERM):
                    signal.signal(handled, signal.SIG_DFL)
                os.setsid()
                _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
                log = os.open(request["log"], os.O_WRONLY | os.O_APPEND)
                os.dup2(log, 1)
                os.dup2(log, 2)
                for descriptor in (log, wakeup, alarm, requests.fileno(), replies.fileno()):
                    os.close(descriptor)
                _start_warm(request, environment, preloaded) if is_warm else _start_afresh(request, environment)
            finally:
                os._exit(126)
        status = _wait(child, request["seconds"], requests.fileno(), wakeup)
        seconds = time.perf_counter() - started
        _stop_all(child)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if status is None and seconds < (request["seconds"] or float("inf")):
            break
        reply = {"status": status, "seconds": seconds, "imported": imported if is_warm else {}}
        replies.write(json.dumps(reply).encode() + b"\n")
    os._exit(0)


if __name__ == "__main__":
    main()
