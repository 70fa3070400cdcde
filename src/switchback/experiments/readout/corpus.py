"""Corpora: finding their text, checking it against its hash, and keeping a copy in the cache."""

import gzip
import hashlib
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from switchback.model.errors import InputError
from switchback.storage.files import mutex, write_atomically
from switchback.experiments.readout.settings import ALPHABET, Corpus

MAX_OWN_BYTES = 1_000_000_000


def describe_own(root: Path, file: str) -> Corpus:
    """Pin a user's text. It is split as text8 is: validation from 90% on, test from 95%."""
    text = _own_text(root / file)
    return Corpus(
        name=Path(file).name,
        file=file,
        length=len(text),
        sha256=hashlib.sha256(text).hexdigest(),
        valid_start=len(text) * 90 // 100,
        test_start=len(text) * 95 // 100,
    )


def obtain(corpus: Corpus, root: Path, named: Path | None, cache: Path, download: Callable[[Path], Path]) -> bytes:
    """The corpus's text. A file that the user names is always checked, even if the cache has the text."""
    if corpus.file:
        own = root / corpus.file
        source = named if named and not own.exists() else own
        return _verified(_own_text(source)[: corpus.length], corpus, source)
    kept = cache / "corpus" / f"{corpus.sha256}.txt"
    with mutex(cache / "locks" / "corpus.lock"):
        text = kept.read_bytes() if kept.exists() else b""
        is_kept = hashlib.sha256(text).hexdigest() == corpus.sha256
        if named or not is_kept:
            source = named or download(kept.parent)
            text = _verified(_unpack(source, corpus.length), corpus, source)
        if not is_kept:
            write_atomically(kept, text)
    return text


def _unpack(path: Path, limit: int) -> bytes:
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                members = [m for m in archive.namelist() if not m.endswith("/") and not m.startswith("__MACOSX/")]
                if len(members) != 1:
                    raise InputError(f"{path}: holds {len(members)} files; it must hold the corpus alone")
                with archive.open(members[0]) as member:
                    return member.read(limit)
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            return stream.read(limit)
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path}: damaged archive: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot read the corpus: {error.strerror}") from None


def _own_text(path: Path) -> bytes:
    """Reduce text to the 27 symbols: accents are dropped, and each run of anything else becomes a space."""
    raw = _unpack(path, MAX_OWN_BYTES + 1)
    if len(raw) > MAX_OWN_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_OWN_BYTES:,} bytes")
    try:
        text = unicodedata.normalize("NFKD", raw.decode("utf-8-sig")).casefold()
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save the file with the UTF-8 encoding") from None
    letters = re.sub(r"[\u0300-\u036f]", "", text).encode("ascii", "replace")
    blanked = letters.translate(bytes(byte if byte in ALPHABET else ord(" ") for byte in range(256)))
    return re.sub(rb"  +", b" ", blanked).strip()


def _verified(text: bytes, corpus: Corpus, source: Path) -> bytes:
    if len(text) < corpus.length:
        raise InputError(f"{source}: too short for {corpus.name}: {len(text):,} of {corpus.length:,} characters")
    if (found := hashlib.sha256(text).hexdigest()) != corpus.sha256:
        raise InputError(
            f"{source}: not {corpus.name} as it was pinned: its first {corpus.length:,} characters "
            f"have SHA-256 {found[:12]}…, not {corpus.sha256[:12]}…"
        )
    return text
