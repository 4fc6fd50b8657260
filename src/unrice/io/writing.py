"""Writing a scan in the format that its name asks for, with the files that go with it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import numpy as np

from unrice.arrays import Floats
from unrice.errors import InputError
from unrice.io.entry import FilePath
from unrice.io.formats import DICOM_SUFFIXES, FORMATS, NIFTI, Format, format_of, stem_of, suffix_of
from unrice.io.scans import FileScan, is_invertible, rounded
from unrice.io.staging import staged
from unrice.volume import Image, Scan, as_volume, frame_shape, series_frames

Write = Callable[[Floats], None]


class Output:
    """One image to be written. What cannot be is refused on creation, before any work is done.

    Parameters
    ----------
    is_scan
        Whether it holds the scan's intensities, rather than a map of something else. Only then do
        gradient tables, and volumes that are no magnitudes, go with it.
    keep_type
        Round to the source's integer type, where the format has no convention of its own.
    """

    def __init__(
        self, path: Path, like: Scan, *, is_scan: bool = True, keep_type: bool = False
    ) -> None:
        self._like = _WithOthers(like) if is_scan and _has_others(like) else like
        self._type = like.stored_type if keep_type and isinstance(like, FileScan) else None
        self._format = None if path.is_dir() and _is_dicom(like) else format_of(path)
        self._tables: Mapping[str, bytes] = {}
        self.path, self.files = path, [path]
        self.folders: list[Path] = []
        if not is_scan and (self._format is None or suffix_of(path) == ".png"):
            raise InputError(f"{path.name}: a map needs a format that holds fractions, as .nii.gz")
        if self._format is None:
            self._check_dicom()
            return
        self._check_file(self._format)
        module = self._format.module()
        self.files = module.outputs(path) if hasattr(module, "outputs") else [path]
        if is_scan and not (hasattr(module, "holds_gradients") and module.holds_gradients(like)):
            tables = getattr(like, "gradients", None) or {}
            named = {stem_of(path) + suffix: table for suffix, table in tables.items()}
            # A table that is already there may be the input's own.
            self._tables = {n: t for n, t in named.items() if not _holds(path.with_name(n), t)}
            self.files.extend(map(path.with_name, self._tables))

    def _check_dicom(self) -> None:
        suffix, name = suffix_of(self.path), self.path.name
        is_folder = self.path.is_dir() or not suffix[1:2].isalpha()
        if not is_folder and suffix not in DICOM_SUFFIXES:
            raise InputError(f"{name}: unknown format; use {_writable()}, or no suffix for DICOM")
        if not _is_dicom(self._like):
            raise InputError(
                f"{name}: only DICOM can be written in DICOM format; end the name in {_writable()}"
            )
        self._like.header.check_output(self._like, as_one_file=not is_folder)
        self.folders = [self.path] if is_folder else []

    def _check_file(self, kind: Format) -> None:
        name, shape = self.path.name, self._like.shape
        if not kind.writable:
            raise InputError(f"{name}: this format is read but not written; use {_writable()}")
        if any(side > 1 for side in shape[kind.most_axes :]):
            raise InputError(f"{name}: this format holds {kind.most_axes} axes, not shape {shape}")
        if _is_dicom(self._like) and (fault := self._like.header.irregularity):
            raise InputError(f"{name}: {fault}, so the series fits no grid; write it as DICOM")
        if kind.has_geometry and kind is not NIFTI and not is_invertible(self._like.affine):
            raise InputError(f"{name}: the scan's voxels have no valid size or axes; use .nii.gz")
        if hasattr(kind.module(), "check"):
            kind.module().check(self.path, self._like)

    @contextmanager
    def writer(self, draft: Path, stamp: str) -> Iterator[Write]:
        """A function to call with each frame. `stamp` says in the header what made the file."""
        with self._open(draft, stamp) as write:
            yield write
            if isinstance(self._like, _WithOthers):
                for frame in self._like.others():
                    write(frame)
        for name, table in self._tables.items():
            draft.with_name(name).write_bytes(table)

    def _open(self, draft: Path, stamp: str) -> AbstractContextManager[Write]:
        if self._format is None:
            from unrice.io.dicom.writing import frame_writer

            return frame_writer(draft, self._like.header, stamp, as_one_file=not self.folders)
        module = self._format.module()
        if hasattr(module, "frame_writer"):
            streaming: AbstractContextManager[Write] = module.frame_writer(draft, self._like, stamp)
            return streaming
        return self._gathering(self._format, draft, stamp)

    @contextmanager
    def _gathering(self, kind: Format, draft: Path, stamp: str) -> Iterator[Write]:
        """For the libraries that write a whole array at once."""
        shape = self._like.shape
        whole = self._type is not None and self._type.kind in "iu"
        values = np.empty(shape, self._type if whole else np.float32, "F")
        places = series_frames(shape)

        def write(frame: Floats) -> None:
            values[next(places)] = rounded(frame, values.dtype).reshape(shape[:3])

        yield write
        kind.module().write(draft, values.reshape(shape[: kind.most_axes]), self._like, stamp)


class _WithOthers(FileScan):
    """A scan followed by its file's volumes that are no magnitudes."""

    def __init__(self, scan: Scan) -> None:
        assert isinstance(scan, FileScan)
        self._scan, self.affine, self.header = scan, scan.affine, scan.header
        self.shape = (*frame_shape(scan.shape), (*scan.shape[3:], 1)[0] + scan.other_frames)

    def others(self) -> Iterator[Floats]:
        return self._scan.others()


def save(image: Image, path: FilePath, *, force: bool = False) -> None:
    """Write an image through its source's header. The output appears whole or not at all."""
    volume = as_volume(image)
    output = Output(Path(path), volume)
    inputs = volume.header.files if _is_dicom(volume) else ()
    with (
        staged(output.files, inputs=inputs, folders=output.folders, force=force) as drafts,
        output.writer(drafts[output.files.index(output.path)], "") as write,
    ):
        for frame in volume.frames():
            write(frame)


def _has_others(like: Scan) -> bool:
    return isinstance(like, FileScan) and like.other_frames > 0


def _is_dicom(like: Scan) -> bool:
    """Asked of the header, so that pydicom is not imported for other formats."""
    return getattr(like.header, "is_dicom", False)


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


def _writable() -> str:
    return ", ".join([".nii.gz", *(kind.suffixes[0] for kind in FORMATS if kind.writable)])
