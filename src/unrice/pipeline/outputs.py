"""The files that one run writes, which appear together or not at all."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path

from unrice.errors import InputError
from unrice.io import FilePath, Output
from unrice.io.formats import header_file
from unrice.io.scans import FileScan
from unrice.io.staging import staged
from unrice.io.survey import files_of
from unrice.io.writing import Write


class Outputs:
    """`companions` are the run's other inputs, of which only the paths matter here."""

    def __init__(self, scan: FileScan, *, force: bool, companions: Sequence[object] = ()) -> None:
        self._scan, self._force = scan, force
        self._images: dict[str, Output] = {}
        self._pages: list[Path] = []
        self._inputs = list(scan.files)
        for path in (Path(item) for item in companions if isinstance(item, str | PathLike)):
            self._inputs += path.iterdir() if path.is_dir() else files_of(header_file(path))

    def add(
        self, role: str, path: FilePath | None, *, is_scan: bool = False, keep_type: bool = False
    ) -> None:
        """An image on the scan's grid, if it was asked for. See Output for the options."""
        if path is not None:
            output = Output(Path(path), self._scan, is_scan=is_scan, keep_type=keep_type)
            self._images[role] = output

    def add_page(self, path: FilePath) -> None:
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"a report's name must end in .html, which {path} does not")
        self._pages.append(Path(path))

    @contextmanager
    def staged(self) -> Iterator[dict[Path, Path]]:
        """The draft to write in place of each path."""
        files = [file for image in self._images.values() for file in image.files] + self._pages
        folders = [folder for image in self._images.values() for folder in image.folders]
        with staged(files, inputs=self._inputs, folders=folders, force=self._force) as drafts:
            yield dict(zip(files, drafts, strict=True))

    @contextmanager
    def writers(self, drafts: dict[Path, Path], stamp: str) -> Iterator[dict[str, Write]]:
        with ExitStack() as files:
            yield {
                role: files.enter_context(image.writer(drafts[image.path], stamp))
                for role, image in self._images.items()
            }
