"""Making workspaces: `init`'s, and the demo's."""

import re
from pathlib import Path

from switchback.model.errors import InputError
from switchback.storage.files import write_atomically
from switchback.storage.workspace import SHIPPED, Workspace

DEMO_STUDIES = ("demo-seed0", "demo-seed1")

_ALWAYS = ("config/README.md", "workflow/profiles/*/*")
_STUDIES = ("registrations", "results", "snapshots", "pilots", "plugins", "docs")
_PAPER = ("config/*.yaml", *(f"{name}/**/*" for name in _STUDIES))
_FILES = {
    "workflow/Snakefile": """from switchback import SNAKEFILE


include: SNAKEFILE


workflow.default_target = "all"
""",
    ".gitignore": "/cache/\n/fits/\n/reports/\n/.switchback/\n/.snakemake/\n__pycache__/\n.*.partial\n",
}
_DEMO_OVERRIDES = """\
seen: The paper and its recorded studies. This is a demonstration, not at the paper's budget or on its corpus.
corpus: pydoc.txt
protocol: quick
features: [{preset: tanh, units: 128}, {preset: addressed, units: 256}]
"""


def init(root: Path, *, paper: bool = False) -> None:
    """Add what a workspace lacks. Nothing that is already there is overwritten."""
    if paper and (used := [name for name in ("registrations", "results") if any((root / name).glob("*"))]):
        raise InputError(f"{root / used[0]} is not empty; `init --paper` needs a folder with no studies in it")
    sources = [path for pattern in (*_ALWAYS, *(_PAPER if paper else ())) for path in SHIPPED.glob(pattern)]
    files: dict[str, str | bytes] = {
        str(path.relative_to(SHIPPED)): path.read_bytes()
        for path in sources
        if path.is_file() and "__pycache__" not in path.parts
    }
    config = (SHIPPED / "config" / "config.yaml").read_text("utf-8")
    files.setdefault("config/config.yaml", re.sub(r"(?m)^studies: \[.*\]", "studies: []", config))
    _write_missing(root, files | _FILES)
    (root / "registrations").mkdir(exist_ok=True)


def demo(root: Path) -> Workspace:
    """The paper's two registrations, shrunk, on the English that ships with Python. Reuses an earlier demo."""
    from pydoc_data.topics import topics

    while not (root / "pydoc.txt").exists() and root.exists() and any(root.iterdir()):
        root /= "switchback-demo"  # a folder that is in use gets the demo inside it
    files: dict[str, str | bytes] = {"pydoc.txt": "\n".join(topics[name] for name in sorted(topics))}
    for study in DEMO_STUDIES:
        original = (SHIPPED / "registrations" / f"{study.replace('demo', 'traverse')}.yaml").read_text("utf-8")
        replaced = r"^(question|seen|corpus|protocol|features):.*\n(?: .*\n)*"
        shrunk = re.sub(replaced, "", original, flags=re.MULTILINE).replace("traverse-seed", "demo-seed")
        files[f"registrations/{study}.yaml"] = _DEMO_OVERRIDES + shrunk.replace("title: ", "title: Demo. ", 1)
    _write_missing(root, files)
    init(root)
    return Workspace(root)


def _write_missing(root: Path, files: dict[str, str | bytes]) -> None:
    for name, content in files.items():
        if not (root / name).exists():
            write_atomically(root / name, content)
