import functools
import gzip
import hashlib
import http.server
import threading
import zipfile

import pytest

from switchback.model.errors import InputError
from switchback.experiments.readout import corpus as corpora
from switchback.experiments.readout import download
from switchback.experiments.readout.settings import Corpus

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


def obtain(tmp_path, named):
    return corpora.obtain(CORPUS, tmp_path, named, tmp_path / "cache", download.download_text8)


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """text8's two addresses, on loopback."""
    folder = tmp_path / "site"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        sources = {
            f"http://127.0.0.1:{server.server_port}/{name}": hashlib.sha256(
                save(folder / name).read_bytes()
            ).hexdigest()
            for name in ("text8.zip", "text8.gz")
        }
        monkeypatch.setattr(download, "SOURCES", sources)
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


def test_a_users_text_is_reduced_to_the_alphabet_and_pinned(tmp_path):
    (tmp_path / "a.txt").write_bytes("\ufeffCafé, naïve!\r\n\r\nStraße 42 — end\r\n".encode())
    (tmp_path / "b.txt").write_bytes("Cafe\u0301, naïve!\n\nStraße 42 — end".encode())
    first, second = (corpora.describe_own(tmp_path, name) for name in ("a.txt", "b.txt"))
    assert first.sha256 == second.sha256 == hashlib.sha256(b"cafe naive strasse end").hexdigest()
    (tmp_path / "a.txt").write_text("Cafe, naive! Strasse 42, and")
    with pytest.raises(InputError, match=r"a\.txt: not a\.txt as it was pinned"):
        corpora.obtain(first, tmp_path, None, tmp_path, download.download_text8)
