"""Calls a user's function, and writes what it returns as JSON. Its one argument is the call, as JSON."""

import atexit
import contextlib
import dataclasses
import gc
import importlib.util
import inspect
import io
import json
import numbers
import os
import pickle
import re
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

MAX_ARRAY = 10_000  # a larger one is kept as a file, and the record has its name
SECONDS_TO_TIDY = 30  # for exit handlers, once the result is safe


def import_file(path: str, name: str, folders: list[str]) -> ModuleType:
    """Under its real name, by which a spawned process or a pickle finds it again, unless that name is taken."""
    sys.path[:0] = folders
    top = name.partition(".")[0]
    loaded = sys.modules.get(top)
    if name and (not loaded or str(getattr(loaded, "__file__", "") or folders[0]).startswith(folders[0])):
        module = importlib.import_module(name)
        if os.path.samefile(getattr(module, "__file__", None) or "/", path):  # noqa: PTH121
            return module
    spec = importlib.util.spec_from_file_location(f"switchback_user_{Path(path).stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def plain(value: Any, folder: Path, name: str) -> Any:
    """A result as JSON. What has no such form is pickled in the fit's folder."""
    with contextlib.suppress(Exception):
        if value is None or isinstance(value, bool | str):
            return value
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        if dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
            names = getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(value)]
            value = {key: getattr(value, key) for key in names}
        elif hasattr(value, "columns") and hasattr(value, "to_dict"):  # a DataFrame
            value = value.to_dict("records")
        if isinstance(value, Mapping):
            return {str(key): plain(part, folder, f"{name}.{key}") for key, part in value.items()}
        if isinstance(value, list | tuple | range):
            return [plain(part, folder, f"{name}.{index}") for index, part in enumerate(value)]
        if hasattr(value, "tolist"):  # an array or scalar of NumPy, PyTorch or JAX
            size = value.numel() if hasattr(value, "numel") else getattr(value, "size", 1)
            if (size <= MAX_ARRAY or name == "result.trace") and type(listed := value.tolist()) is not type(value):
                return plain(listed, folder, name)
        if hasattr(value, "__float__"):
            return int(value) if isinstance(value, numbers.Integral) else float(value)
    path = folder / (re.sub(r"[^\w.-]", "_", name)[:200] + ".pickle")
    try:
        path.write_bytes(pickle.dumps(value))
    except Exception:
        return re.sub(r" at 0x\w+", "", repr(value))[:1000]
    return str(path)


def _takes_folder(function: Callable[..., Any]) -> list[inspect.Parameter]:
    parameters = list(inspect.signature(function).parameters.values())[2:]
    return [each for each in parameters if each.name == "folder" or (each.default is each.empty and each.kind < 2)][:1]


def call(given: str) -> None:
    asked = json.loads(given)
    folder, sys.argv = Path(asked["folder"]), [asked["file"]]  # so parse_args() gives its defaults
    function = getattr(import_file(str(Path(asked["file"]).absolute()), asked["module"], asked["path"]), asked["name"])
    returned = function(asked["settings"], asked["seed"], **{each.name: folder for each in _takes_folder(function)})
    partial = Path(asked["result"] + ".partial")
    partial.write_text(json.dumps(plain(returned, folder, "result")))
    partial.replace(asked["result"])


def run_to_exit(work: Callable[[], None], *, waits_for_threads: bool) -> NoReturn:
    """End as Python would, but without taking every library apart, which costs more than a short fit."""
    status = 0
    try:
        work()
    except SystemExit as end:
        status = end.code if isinstance(end.code, int) else int(end.code is not None)
        if not isinstance(end.code, int | None):
            print(end.code, file=sys.stderr)
    except BaseException as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename.startswith((str(Path(__file__).parent), "<frozen")):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        status = 1
    try:
        if waits_for_threads and not status and (threading := sys.modules.get("threading")):
            threading._shutdown()
        else:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(SECONDS_TO_TIDY)
            for child in getattr(sys.modules.get("multiprocessing"), "active_children", list)():
                child.kill()
        atexit._run_exitfuncs()
        _close(gc.get_objects())  # not the libraries' objects, which the worker has frozen
    finally:
        os._exit(status)


def _close(objects: Iterable[Any]) -> None:
    """Scripts leave files open, for Python to write out. Wrappers come before the files that they wrap."""
    kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, io.IOBase) or kind.__name__ == "ZipFile"}
    files = [each for each in objects if type(each) in kinds] if kinds else []
    layers = (io.TextIOBase, io.BufferedWriter, io.BufferedRandom, io.RawIOBase)
    for file in sorted(
        files,
        key=lambda file: sum(rank * isinstance(file, kind) for rank, kind in zip((-1, 1, 1, 2), layers, strict=True)),
    ):
        with contextlib.suppress(Exception):
            file.close()


if __name__ == "__main__":
    run_to_exit(lambda: call(sys.argv[1]), waits_for_threads=False)
