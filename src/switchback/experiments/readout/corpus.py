"""Corpora: finding or downloading their text, turning it into symbols, and checking it against its hash.

A corpus's *text* is what its hash covers: letters and spaces with text8's alphabet, and symbol numbers with its own.
"""

import gzip
import hashlib
import re
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from switchback.experiments.readout.settings import ALPHABET, Corpus
from switchback.model.errors import InputError
from switchback.model.experiment import Site
from switchback.storage.cache import Cache
from switchback.storage.files import write_atomically

MAX_OWN_BYTES = 1_000_000_000
MAX_SYMBOLS = 256
MOST_LOST = 0.1  # of a text's letters and digits
SOURCES = {
    "https://mattmahoney.net/dc/text8.zip": "sha256:a6640522afe85d1963ad56c05b0ede0a0c000dddc9671758a6cc09b7a38e5232",
    "https://github.com/piskvorky/gensim-data/releases/download/text8/text8.gz": "md5:68799af40b6bda07dfa47a32612e5364",
}
MAX_DOWNLOAD_BYTES = 200_000_000
RETRIES, FIRST_PAUSE = 4, 1.0  # seconds, which double
_CHUNK = 1 << 22


def describe_file(root: Path, file: str, *, own_alphabet: bool) -> Corpus:
    """Pin a user's text. It is split as text8 is: validation from 90% on, test from 95%."""
    characters = _decoded(root / file)
    alphabet, pooled = None, 0
    if own_alphabet:
        counts = _counts(characters)
        if len(counts) < 2:
            raise InputError(f"{root / file}: has fewer than two different characters, so there is nothing to predict")
        kept = counts.most_common(MAX_SYMBOLS - (len(counts) > MAX_SYMBOLS))
        alphabet, pooled = "".join(sorted(character for character, _ in kept)), len(counts) - len(kept)
    else:
        _refuse_loss(characters, root / file)
    text = _as_text(characters, alphabet)
    return Corpus(
        name=Path(file).name,
        file=file,
        length=len(text),
        sha256=hashlib.sha256(text).hexdigest(),
        valid_start=len(text) * 90 // 100,
        test_start=len(text) * 95 // 100,
        alphabet=alphabet,
        pooled=pooled,
    )


def fetch(corpus: Corpus, site: Site) -> bytes:
    """The text, with a copy left in the cache. A file that the user names is checked even if there is one already."""
    with Cache.at(site).mutex("corpus"):
        kept, source = _kept(corpus, site), _source(corpus, site)
        if kept and not source:
            return kept
        text = _read(corpus, source or download_text8(Cache.at(site).subfolder("corpus")))
        if not kept:
            write_atomically(_kept_path(corpus, site), text)
    return text


def symbols(corpus: Corpus, site: Site) -> bytes:
    return _numbered(corpus, _kept(corpus, site) or fetch(corpus, site))


def symbols_at_hand(corpus: Corpus, site: Site) -> bytes | None:
    """Without downloading or writing anything."""
    source = _source(corpus, site)
    text = _kept(corpus, site) or (_read(corpus, source) if source and source.exists() else None)
    return _numbered(corpus, text) if text else None


def _numbered(corpus: Corpus, text: bytes) -> bytes:
    return text if corpus.alphabet else text.translate(bytes.maketrans(ALPHABET, bytes(range(len(ALPHABET)))))


def _source(corpus: Corpus, site: Site) -> Path | None:
    own = site.root / corpus.file if corpus.file else None
    return own if own and own.exists() else site.corpus or own


def _kept_path(corpus: Corpus, site: Site) -> Path:
    return Cache.at(site).subfolder("corpus") / f"{Path(corpus.sha256).name}.txt"


def _kept(corpus: Corpus, site: Site) -> bytes | None:
    """Whoever left it there, the lock's hash vouches for it."""
    path = _kept_path(corpus, site)
    text = _unpack(path, corpus.length) if path.is_file() else b""
    return text if hashlib.sha256(text).hexdigest() == corpus.sha256 else None


def _read(corpus: Corpus, source: Path) -> bytes:
    whole = _as_text(_decoded(source), corpus.alphabet) if corpus.file else _unpack(source, corpus.length)
    if len(text := whole[: corpus.length]) < corpus.length:
        raise InputError(f"{source}: too short for {corpus.name}: {len(text):,} of {corpus.length:,} characters")
    if (found := hashlib.sha256(text).hexdigest()) != corpus.sha256:
        raise InputError(
            f"{source}: not {corpus.name} as it was pinned: its first {corpus.length:,} characters "
            f"have SHA-256 {found[:12]}…, not {corpus.sha256[:12]}…"
        )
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


# A user's own text


def _decoded(path: Path) -> str:
    """With CRLF read as LF, since git and editors convert between the two."""
    is_too_large = path.is_file() and path.stat().st_size > MAX_OWN_BYTES
    if is_too_large or len(raw := _unpack(path, MAX_OWN_BYTES + 1)) > MAX_OWN_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_OWN_BYTES:,} bytes")
    try:
        return raw.replace(b"\r\n", b"\n").decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save the file with the UTF-8 encoding") from None


def _as_text(characters: str, alphabet: str | None) -> bytes:
    if alphabet:
        import numpy as np

        numbers = np.full(0x110000, min(len(alphabet), MAX_SYMBOLS - 1), np.uint8)
        numbers[list(map(ord, alphabet))] = range(len(alphabet))
        return b"".join(numbers[points].tobytes() for points in _code_points(characters))
    letters = _without_accents(characters).encode("ascii", "replace")
    blanked = letters.translate(bytes(byte if byte in ALPHABET else ord(" ") for byte in range(256)))
    return re.sub(rb"  +", b" ", blanked).strip()


def _without_accents(characters: str) -> str:
    return re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", characters).casefold())


def _code_points(characters: str) -> Iterator[Any]:
    import numpy as np

    for start in range(0, len(characters), _CHUNK):
        yield np.frombuffer(characters[start : start + _CHUNK].encode("utf-32-le"), "<u4")


def _counts(characters: str) -> Counter[str]:
    """In the order of their code points, which therefore breaks ties."""
    import numpy as np

    totals = np.zeros(0x110000, np.int64)
    for points in _code_points(characters):
        totals += np.bincount(points, minlength=len(totals))
    return Counter({chr(point): int(totals[point]) for point in np.flatnonzero(totals)})


def _refuse_loss(characters: str, path: Path) -> None:
    counts = Counter({character: count for character, count in _counts(characters).items() if character.isalnum()})
    lost: dict[str, Counter[str]] = {}
    for character, count in counts.items():
        if not re.search("[a-z]", _without_accents(character)):
            script = unicodedata.name(character, "other").split()[0].replace("CJK", "Han").capitalize()
            lost.setdefault(
                "digits" if character.isnumeric() and not character.isalpha() else f"{script} letters", Counter()
            )[character] = count
    if (total := sum(kind.total() for kind in lost.values())) > MOST_LOST * counts.total():
        kinds = sorted(lost.items(), key=lambda item: -item[1].total())[:3]
        named = (f"{kind.total():,} {name} ({' '.join(dict(kind.most_common(5)))})" for name, kind in kinds)
        raise InputError(
            f"{path}: text8's alphabet, a–z and space, would lose {total:,} of its {counts.total():,} letters and "
            f"digits ({total / counts.total():.0%}): {', '.join(named)}. To keep them, add `alphabet: own`, "
            "as in corpus: {file: …, alphabet: own}"
        )


# Downloading


def download_text8(folder: Path) -> Path:
    import requests

    failures = []
    for url, checksum in SOURCES.items():
        path, (algorithm, _, expected) = folder / url.rpartition("/")[2], checksum.partition(":")
        if path.is_file() and hashlib.new(algorithm, path.read_bytes()).hexdigest() == expected:
            return path
        try:
            content, kind = _get(url)
        except (OSError, ValueError, TypeError) as error:  # the last two, for a proxy's malformed address
            failures.append(f"  {url}: {_network_cause(error, bool(requests.utils.get_environ_proxies(url)))}")
            continue
        if hashlib.new(algorithm, content).hexdigest() == expected:
            write_atomically(path, content)
            return path
        is_page = kind.startswith("text/html")
        cause = "a web page came in its place, perhaps a proxy's" if is_page else "it does not match its checksum"
        failures.append(f"  {url}: {cause}")
    raise InputError(
        "could not download text8:\n" + "\n".join(failures) + "\n"
        "Fetch either file elsewhere and name it with --corpus FILE, SWITCHBACK_CORPUS, or `corpus:` in "
        "config/config.yaml. It may be plain, .zip or .gz."
    )


def _get(url: str) -> tuple[bytes, str]:
    """Its content and type. A server that says it is busy is asked again."""
    import requests
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    retry = requests.adapters.Retry(
        RETRIES, connect=0, other=0, read=1, status_forcelist=(429, 500, 502, 503, 504), backoff_factor=FIRST_PAUSE / 2,
        raise_on_status=False, respect_retry_after_header=False,
    )  # fmt: skip
    bar = Progress(*Progress.get_default_columns(), DownloadColumn(), console=Console(stderr=True), transient=True)
    with requests.Session() as session, bar:
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
        response, content = session.get(url, stream=True, timeout=30), bytearray()
        response.raise_for_status()
        task = bar.add_task("Downloading text8", total=int(response.headers.get("content-length", 0)) or None)
        for chunk in response.iter_content(1 << 16):
            content += chunk
            bar.advance(task, len(chunk))
            if len(content) > MAX_DOWNLOAD_BYTES:
                break
    return bytes(content), response.headers.get("content-type", "")


def _network_cause(error: BaseException, has_proxy: bool) -> str:
    if (response := getattr(error, "response", None)) is not None:
        cause = f"the answer was {response.status_code} {response.reason}"
    elif isinstance(error, TypeError):
        cause = "a malformed proxy URL"
    else:
        while deeper := error.__cause__ or error.__context__:
            error = deeper
        cause = re.sub(
            r"[^\s/]+@", "", getattr(error, "strerror", None) or str(error)
        )  # a proxy's address may hold a password
    return cause + (" (through the proxy that your environment names)" if has_proxy else "")
