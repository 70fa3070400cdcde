"""What a readout experiment is made of. These models are part of the lock's format."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from switchback.model.values import Name, Real, Strict, Whole

ALPHABET = b" abcdefghijklmnopqrstuvwxyz"
PADDING = 32  # feature matrices are padded with zeros to a multiple of this width
LOSS_BLOCKS = 100
SPLITS = ("train", "valid", "test")
STOPPING = ("max_epochs", "patience", "max_gradients")  # what a cell may set for itself

Characters = Annotated[Whole, Field(ge=LOSS_BLOCKS, le=1_000_000_000)]
Epochs = Annotated[Whole, Field(ge=1, le=100_000)]

KERNEL_SOURCES = ("settings.py", "kernels/*.py")
NUMERICAL_SOURCES = (*KERNEL_SOURCES, "streams.py", "reservoir.py", "gradients.py", "training.py", "optimizers/*.py")
"""All the code that decides a fit's numbers. Its hash keys the cache, so that nothing stale is served."""


@cache
def source_hash(patterns: tuple[str, ...] = NUMERICAL_SOURCES) -> str:
    paths = [path for pattern in patterns for path in sorted(Path(__file__).parent.glob(pattern))]
    return hashlib.sha256("".join(path.read_text(encoding="utf-8") for path in paths).encode()).hexdigest()


class Corpus(Strict):
    name: str
    file: str | None = None
    """A text file in the workspace. Without one, the corpus is text8 or a prefix of it."""
    length: Whole
    sha256: str
    valid_start: Whole
    test_start: Whole
    alphabet: str | None = None
    """A text's own characters, in the order of their numbers. Without them, the alphabet is text8's."""
    pooled: Whole = 0
    """How many rarer characters share one further symbol."""

    @property
    def classes(self) -> int:
        return len(self.alphabet or ALPHABET) + bool(self.pooled)


class FeatureSet(Strict):
    name: Name
    """What claims call it, as in `features == 'tanh'`."""
    units: Annotated[Whole, Field(ge=2, le=8192)]
    activation: Literal["tanh", "identity"]
    recurrence: Literal["sparse", "shift"]
    """`sparse`: normal entries scaled to the radius. `shift`: the radius times a cyclic shift."""
    connections: Annotated[Whole, Field(ge=1, le=1024)] = 10
    """Entries in each row of a sparse recurrence."""
    radius: Annotated[Real, Field(ge=0, le=100)]
    """Spectral radius."""
    leak_rate: Annotated[Real, Field(gt=0, le=1)] = 1.0
    inputs: Literal["uniform", "signs", "one-symbol"]
    """Input weights: uniform on ±scale, ±scale, or ±scale from a single symbol to each unit."""
    input_scale: Annotated[Real, Field(gt=0, le=1000)]
    storage: Literal["float16", "float32"] = "float16"
    """Precision of the cached features. The recurrence itself runs in float64."""

    @property
    def width(self) -> int:
        return -(-self.units // PADDING) * PADDING

    @property
    def row_bytes(self) -> int:
        return self.width * (2 if self.storage == "float16" else 4)


class Protocol(Strict):
    train_chars: Characters
    valid_chars: Characters
    test_chars: Characters
    washout: Annotated[Whole, Field(ge=0, le=1_000_000)]
    """States computed but not used at the start of each split."""
    batch_size: Annotated[Whole, Field(ge=1)]
    clip: Annotated[Real, Field(gt=0)]
    """Largest gradient norm."""
    momentum: Annotated[Real, Field(ge=0, lt=1)]
    """Decay of the gradient average in `straight` and `traverse`."""
    max_epochs: Epochs
    patience: Epochs
    """Epochs without a new best validation bpc before a fit stops."""
    max_gradients: Annotated[Whole, Field(ge=1, le=10**12)] | None = None
    """A budget in gradient evaluations."""
    tripwire: Annotated[Real, Field(gt=0)]
    """A fit is void once its validation bpc exceeds this."""

    @property
    def steps(self) -> int:
        return self.train_chars // self.batch_size

    @property
    def most_epochs(self) -> int:
        """Each step takes a gradient or more, so a budget in gradients caps the epochs too."""
        return min(self.max_epochs, -(-self.max_gradients // self.steps)) if self.max_gradients else self.max_epochs

    @property
    def most_steps(self) -> int:
        return min(self.max_epochs * self.steps, self.max_gradients or self.max_epochs * self.steps)

    def rows(self, split: str) -> int:
        return int(getattr(self, f"{split}_chars"))

    def span(self, corpus: Corpus, split: str) -> tuple[int, int]:
        """The characters a split reads: its washout, its rows, and the last row's target."""
        start = {"train": 0, "valid": corpus.valid_start, "test": corpus.test_start}[split]
        return start, start + self.washout + self.rows(split) + 1

    def feature_bytes(self, features: FeatureSet) -> int:
        return sum(self.rows(split) for split in SPLITS) * features.row_bytes
