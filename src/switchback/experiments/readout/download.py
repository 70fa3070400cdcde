"""Downloading text8."""

from pathlib import Path

from rich.console import Console
from rich.progress import DownloadColumn, Progress

from switchback.model.errors import InputError

SOURCES = {
    "https://mattmahoney.net/dc/text8.zip": "sha256:a6640522afe85d1963ad56c05b0ede0a0c000dddc9671758a6cc09b7a38e5232",
    "https://github.com/piskvorky/gensim-data/releases/download/text8/text8.gz": (
        "md5:68799af40b6bda07dfa47a32612e5364"
    ),
}


class _Bar:
    """The part of tqdm's interface that pooch calls."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._task = progress, progress.add_task("Downloading text8")
        self.total = 0

    def update(self, size: int) -> None:
        self._progress.update(self._task, total=self.total or None, advance=size)

    def reset(self) -> None:
        self._progress.reset(self._task)

    def close(self) -> None:
        self._progress.stop_task(self._task)


def download_text8(folder: Path) -> Path:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    failures = []
    for url, checksum in SOURCES.items():
        columns = (*Progress.get_default_columns(), DownloadColumn())
        try:
            with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
                downloader = pooch.HTTPDownloader(progressbar=_Bar(progress), timeout=30, chunk_size=1 << 16)
                return Path(pooch.retrieve(url, checksum, url.rpartition("/")[2], folder, downloader=downloader))
        except ValueError:
            failures.append(f"  {url}: the download does not match its checksum")
        except OSError as error:
            failures.append(f"  {url}: {error.strerror or type(error).__name__}")
    raise InputError(
        "could not download text8:\n" + "\n".join(failures) + "\n"
        "Fetch either file elsewhere and name it with --corpus FILE, SWITCHBACK_CORPUS, or `corpus:` in "
        "config/config.yaml. It may be plain, .zip or .gz."
    )
