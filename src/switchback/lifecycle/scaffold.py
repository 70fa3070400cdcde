"""Making workspaces: `init`'s, and the demo's."""

import re
import shutil
from pathlib import Path

from switchback.model.errors import InputError
from switchback.storage.files import write_atomically
from switchback.storage.workspace import SHIPPED, Workspace

SHIPPED_FOLDERS = ("config", "registrations", "results", "plugins", "docs", "workflow/profiles")
DEMO_STUDIES = ("demo-seed0", "demo-seed1")

_FILES = {
    "Snakefile": """from switchback.workspace import SHIPPED


include: SHIPPED / "workflow" / "Snakefile"


workflow.default_target = "all"
""",
    ".gitignore": "/cache/\n/reports/\n/.switchback/\n/.snakemake/\n__pycache__/\n.*.partial\n",
    ".gitattributes": "results/ledger.csv merge=union\n",
}
_DEMO_OVERRIDES = """\
seen: The paper and its recorded studies. This is a demonstration, not at the paper's budget or on its corpus.
corpus: pydoc.txt
protocol: quick
features: [{preset: tanh, units: 128}, {preset: addressed, units: 256}]
"""


def init(root: Path) -> None:
    """Nothing that is already there is overwritten."""
    for name in ("config", "registrations", "results"):
        if any((root / name).glob("*")):
            raise InputError(f"{root / name} is not empty; `init` needs a folder with no workspace in it")
    for folder in SHIPPED_FOLDERS:
        for source in (SHIPPED / folder).rglob("[!.]*"):
            target = root / source.relative_to(SHIPPED)
            if source.is_file() and "__pycache__" not in source.parts and not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)  # not its mode: the install may be read-only
    _write_missing(root, _FILES)


def demo(root: Path) -> Workspace:
    """The paper's two registrations, shrunk, on the English that ships with Python. Reuses an earlier demo."""
    from pydoc_data.topics import topics

    while not (root / "pydoc.txt").exists() and root.exists() and any(root.iterdir()):
        root /= "switchback-demo"  # a folder that is in use gets the demo inside it
    files = {"pydoc.txt": "\n".join(topics[name] for name in sorted(topics))}
    for study in DEMO_STUDIES:
        original = (SHIPPED / "registrations" / f"{study.replace('demo', 'traverse')}.yaml").read_text("utf-8")
        replaced = r"^(question|seen|corpus|protocol|features):.*\n(?: .*\n)*"
        shrunk = re.sub(replaced, "", original, flags=re.MULTILINE).replace("traverse-seed", "demo-seed")
        files[f"registrations/{study}.yaml"] = _DEMO_OVERRIDES + shrunk.replace("title: ", "title: Demo. ", 1)
    _write_missing(root, files | _FILES)
    return Workspace(root)


def _write_missing(root: Path, files: dict[str, str]) -> None:
    for name, content in files.items():
        if not (root / name).exists():
            write_atomically(root / name, content)
