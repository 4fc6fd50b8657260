"""From a path, or an entry of a survey, to an open scan."""

from pathlib import Path

from unrice.errors import InputError, NotMagnitudeError
from unrice.io import content, gradients
from unrice.io.entry import Entry, FilePath
from unrice.io.formats import check_data_files, format_of, header_file
from unrice.io.scans import FileScan, reading
from unrice.io.survey import files_of, is_dicom, survey_export
from unrice.volume import Volume, gather


def open_scan(source: FilePath | Entry) -> FileScan:
    """Check a file, or a folder of one DICOM series. The voxels may be read later, frame by frame.

    Raises NotMagnitudeError if its metadata says that it is a phase image, a label map or the like.
    """
    scan, path = _open(source), Path(source)
    found = scan.content
    if format_of(path) and path.is_file():
        try:
            found = found or content.from_name(path) or content.from_sidecar(path)
        except (OSError, ValueError, AttributeError, TypeError):
            scan.notes += ("its JSON sidecar cannot be read, so it was taken for a magnitude",)
    if found:
        raise NotMagnitudeError(f"{path}: {content.cause(found)}")
    return scan


def load(source: FilePath | Entry) -> Volume:
    """Read a scan, a mask or a map as float32, in physical units and the file's own voxel order."""
    scan = _open(source)
    return gather(scan.frames(), scan)


def _open(source: FilePath | Entry) -> FileScan:
    if isinstance(source, Entry):
        if source.damage:
            raise InputError(source.damage)
        return _open_dicom(source.files) if source.is_dicom else _open(source.path)
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_dir():
        return _open_folder(path)
    if not path.is_file():
        raise InputError(f"cannot read {path}: it is a pipe or a device")
    if not path.stat().st_size:
        raise InputError(f"cannot read {path}: the file is empty")
    if is_dicom(path):
        return _open_dicom((path,))
    if (kind := format_of(path)) is None:
        raise InputError(f"{path}: unknown format; it is not DICOM, and its suffix names no other")

    path, module = header_file(path), kind.module()
    with reading(path):
        check_data_files(path)
        scan: FileScan = module.read(path)
        scan.files = files_of(path)
        tables = {name: file.read_bytes() for name, file in gradients.table_files(path).items()}
    scan.gradients = tables or scan.gradients
    return scan


def _open_dicom(files: tuple[Path, ...]) -> FileScan:
    from unrice.io.dicom.scan import DicomScan

    return DicomScan(files)


def _open_folder(folder: Path) -> FileScan:
    found = survey_export(folder)
    scan = _open(found.only_scan(folder))
    scan.notes += tuple(map(str, found.passed_over))
    return scan
