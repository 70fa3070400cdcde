import functools
import gzip
import hashlib
import http.server
import math
import os
import threading
import zipfile

import pytest
from support import ENGLISH, SMALL

from switchback.experiments.readout import corpus as corpora
from switchback.experiments.readout.settings import Corpus
from switchback.model.errors import InputError
from switchback.model.experiment import Site

TEXT = b"the quick brown fox jumps over a lazy dog " * 500
CORPUS = Corpus(
    name="text8-10m", length=10_000, sha256=hashlib.sha256(TEXT[:10_000]).hexdigest(), valid_start=9000, test_start=9500
)


def save(path, content=TEXT):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("text8", content)
    else:
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def obtain(folder, named, corpus=CORPUS):
    return corpora.fetch(corpus, Site(folder, folder / "cache", 10**9, named))


class Server(http.server.SimpleHTTPRequestHandler):
    """Gives each of `answers` as an error first, and refuses to be a proxy."""

    answers, asked = [], []

    def do_GET(self):
        self.asked.append(self.path)
        return self.send_error(self.answers.pop(0)) if self.answers else super().do_GET()

    def do_CONNECT(self):
        self.send_error(407)

    def guess_type(self, path):
        with open(path, "rb") as stream:  # noqa: PTH123
            return "text/html" if stream.read(1) == b"<" else "application/octet-stream"

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """text8's two addresses, on loopback."""
    folder = tmp_path / "site"
    folder.mkdir()
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(corpora, "FIRST_PAUSE", 0)
    Server.answers, Server.asked = [], []
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Server, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        digests = {name: hashlib.sha256(save(folder / name).read_bytes()) for name in ("text8.zip", "text8.gz")}
        sources = {f"http://127.0.0.1:{server.server_port}/{n}": f"sha256:{d.hexdigest()}" for n, d in digests.items()}
        monkeypatch.setattr(corpora, "SOURCES", sources)
        yield folder
        server.shutdown()


@pytest.mark.parametrize("name", ["text8", "text8.zip", "text8.gz"])
@pytest.mark.parametrize("length", [10_000, len(TEXT)])
def test_the_prefix_or_the_full_file_in_any_packing(tmp_path, name, length):
    assert obtain(tmp_path, save(tmp_path / name, TEXT[:length])) == TEXT[:10_000]


def test_wrong_short_damaged_and_missing_files_are_refused_by_name_even_with_a_good_copy_cached(tmp_path):
    obtain(tmp_path, save(tmp_path / "good"))
    cases = {"too short": save(tmp_path / "short", TEXT[:9999]), "not text8-10m": save(tmp_path / "wrong", TEXT[1:])}
    cases["No such file"] = tmp_path / "absent"
    for cause, name in (("damaged archive: File is not", "cut.zip"), ("damaged archive: Compressed", "cut.gz")):
        cases[cause] = save(tmp_path / name)
        cases[cause].write_bytes(cases[cause].read_bytes()[:60])
    for cause, path in cases.items():
        with pytest.raises(InputError, match=f"{path.name}: .*{cause}"):
            obtain(tmp_path, path)


def test_a_download_is_kept_and_a_damaged_copy_is_replaced(tmp_path, site):
    assert obtain(tmp_path, None) == TEXT[:10_000]
    for path in site.iterdir():
        path.unlink()
    next((tmp_path / "cache" / "corpus").glob("*.txt")).write_text("damaged")
    assert obtain(tmp_path, None) == TEXT[:10_000]


def test_a_bad_download_falls_back_to_the_mirror_and_then_says_what_to_do(tmp_path, site):
    (site / "text8.zip").write_text("an error page")
    assert obtain(tmp_path, None) == TEXT[:10_000]
    (site / "text8.gz").unlink()
    with pytest.raises(InputError, match=r"(?s)does not match its checksum.*--corpus FILE"):
        obtain(tmp_path / "site", None)


def test_a_busy_server_is_asked_again_but_not_for_ever(tmp_path):
    Server.answers = [503, 429, 503]
    assert obtain(tmp_path, None) == TEXT[:10_000]
    assert Server.asked == ["/text8.zip"] * 4
    Server.answers, Server.asked = [503] * 5 + [404], []
    with pytest.raises(InputError, match=r"(?s)zip: the answer was 503.*gz: the answer was 404"):
        obtain(tmp_path / "site", None)
    assert len(Server.asked) == 6


@pytest.mark.parametrize(
    ("proxy", "cause"),
    [("http://me:hunter2@{}", "407"), ("gopher://me:hunter2@{}", "gopher"), ("http://me:hunter2@", "proxy URL")],
)
def test_a_proxys_fault_is_not_called_a_bad_checksum(tmp_path, monkeypatch, proxy, cause):
    monkeypatch.setenv("https_proxy", proxy.format(next(iter(corpora.SOURCES)).split("/")[2]))
    monkeypatch.setattr(corpora, "SOURCES", {url.replace("http", "https"): s for url, s in corpora.SOURCES.items()})
    with pytest.raises(InputError, match=f"{cause}.*through the proxy") as refusal:
        obtain(tmp_path, None)
    assert "checksum" not in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_a_login_page_is_not_called_a_bad_checksum(tmp_path, site):
    for path in site.iterdir():
        path.write_text("<html>Sign in to use this network</html>")
    with pytest.raises(InputError, match="a web page came in its place"):
        obtain(tmp_path, None)


def describe(tmp_path, text, own_alphabet=False, name="a.txt"):
    (tmp_path / name).write_bytes(text.encode())
    return corpora.describe_file(tmp_path, name, own_alphabet=own_alphabet)


def test_a_users_text_is_reduced_to_the_alphabet_and_pinned(tmp_path):
    first = describe(tmp_path, "\ufeffCafé, naïve!\r\n\r\nStraße 42 — end\r\n")
    second = describe(tmp_path, "Cafe\u0301, naïve!\n\nStraße 42 — end", name="b.txt")
    assert first.sha256 == second.sha256 == hashlib.sha256(b"cafe naive strasse end").hexdigest()
    assert obtain(tmp_path, None, first) == b"cafe naive strasse end"
    (tmp_path / "a.txt").write_text("Cafe, naive! Strasse 42, and")
    with pytest.raises(InputError, match=r"a\.txt: not a\.txt as it was pinned"):
        obtain(tmp_path, None, first)


@pytest.mark.parametrize(
    ("text", "loss"),
    [
        ("Ой, око! ok", r"lose 5 of its 7 letters and digits \(71%\): 5 Cyrillic letters \(о "),
        ("1.5e-3,2.0e+1\n" * 10, r"lose 60 of its 80 .*: 60 digits \(1 "),
        ("αβγ 漢字 abcde 7", r"lose 6 of its 11 .*: 3 Greek letters .*, 2 Han letters .*, 1 digits"),
        ("a" * 89 + "1" * 11, r"\(11%\)"),
    ],
)
def test_a_text_that_would_lose_over_a_tenth_is_refused_with_its_loss(tmp_path, text, loss):
    with pytest.raises(InputError, match=f"{loss}.*alphabet: own"):
        describe(tmp_path, text)
    assert describe(tmp_path, "é" * 90 + "1" * 10).length == 90


def test_a_frozen_study_runs_on_its_text_however_much_that_lost(tmp_path):
    (tmp_path / "a.txt").write_text("1e5,2e3")
    frozen = Corpus(
        name="a", file="a.txt", length=3, sha256=hashlib.sha256(b"e e").hexdigest(), valid_start=1, test_start=2
    )
    assert corpora.symbols(frozen, Site(tmp_path, tmp_path / "cache", 10**9)) == bytes([5, 0, 5])


@pytest.mark.parametrize(("distinct", "pooled"), [(2, 0), (256, 0), (257, 2), (1000, 745)])
def test_an_own_alphabet_keeps_every_character_or_pools_the_rarest(tmp_path, distinct, pooled):
    characters = ["\n", "😀", *map(chr, range(0x4E00, 0x4E00 + distinct - 2))]
    common = characters[pooled:] if not pooled else [*characters[:2], *characters[2 + pooled :]]
    text = "".join(characters + common)
    corpus = describe(tmp_path, text.replace("\n", "\r\n"), own_alphabet=True)
    assert (corpus.classes, corpus.pooled, corpus.length) == (min(distinct, 256), pooled, len(text))
    symbols = corpora.symbols_at_hand(corpus, Site(tmp_path, tmp_path / "cache", 10**9))
    assert [(corpus.alphabet + "?")[n] for n in symbols] == [c if c in common else "?" for c in text]


def test_a_text_of_one_character_is_refused(tmp_path):
    with pytest.raises(InputError, match="fewer than two"):
        describe(tmp_path, "a" * 100, own_alphabet=True)


def test_a_study_in_its_own_alphabet_is_audited_and_can_be_extended(lab):
    lab.write("text.txt", ENGLISH[:60_000].translate({ord("a") + n: ord("а") + n for n in range(26)}))
    assert "Cyrillic letters" in lab.refusal(SMALL)
    study = lab.fit("own", SMALL.replace("text.txt", "{file: text.txt, alphabet: own}"))
    readout = study.lock.experiment
    assert set(readout.corpus.alphabet) == set(lab.read("text.txt"))
    assert readout.protocol.tripwire == pytest.approx(2 * math.log2(readout.corpus.classes))
    assert all(3 < float(row["val_bpc"]) < math.log2(readout.corpus.classes) for row in lab.rows("own"))
    lab.cli("audit", "own")
    assert lab.freeze("again", "title: t\nseen: s\nextends: own\nseeds: [6]").experiment == readout
