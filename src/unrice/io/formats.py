"""The formats that a suffix names, and the files that make up one scan in each."""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from unrice.errors import InputError

HEADER_BYTES = 2**20
DICOM_SUFFIXES = (".dcm", ".ima", ".dicom")


@dataclass(frozen=True)
class Format:
    """Its module has `read(path)` and, if it is writable, `write` or `frame_writer`."""

    module_name: str
    suffixes: tuple[str, ...]
    data_suffixes: tuple[str, ...] = ()  # of a second file, which holds the voxels
    writable: bool = True
    most_axes: int = 7
    has_geometry: bool = True

    def module(self) -> ModuleType:
        return import_module(f"unrice.io.{self.module_name}")


NIFTI = Format("nifti", (".nii", ".nii.gz"))
NPY = Format("npy", (".npy",), most_axes=32, has_geometry=False)
FORMATS = (
    NIFTI,
    Format("pairs", (".hdr", ".hdr.gz"), (".img", ".img.gz")),
    Format("mgh", (".mgz", ".mgh"), most_axes=4),
    Format("minc", (".mnc", ".mnc.gz"), writable=False),
    Format("brainweb", (".rawb", ".rawb.gz"), writable=False),
    Format("parrec", (".par",), (".rec",), writable=False),
    Format("afni", (".head",), (".brik", ".brik.gz", ".brik.bz2"), writable=False),
    Format("nrrd", (".nrrd", ".nhdr")),
    Format("metaimage", (".mha", ".mhd"), most_axes=4),
    Format("pictures", (".png",), most_axes=2, has_geometry=False),
    Format("pictures", (".tif", ".tiff"), most_axes=5, has_geometry=False),
    NPY,
)
_BY_SUFFIX = {suffix: kind for kind in FORMATS for suffix in kind.suffixes + kind.data_suffixes}
_SUFFIX = re.compile(r"\.[^.]+(\.gz|\.bz2)?$", re.IGNORECASE)
_DATA_FILE = re.compile(rb"^ *(?:data ?file|ElementDataFile) *[:=]+ *(.+?)\s*$", re.MULTILINE)
_NETWORK_SHARE = re.compile(r"[/\\]{2}")


def suffix_of(path: Path) -> str:
    """In lower case, with any compression: ".nii.gz"."""
    found = _SUFFIX.search(path.name)
    return found[0].lower() if found else ""


def stem_of(path: Path) -> str:
    return path.name[: len(path.name) - len(suffix_of(path))]


def format_of(path: Path) -> Format | None:
    return _BY_SUFFIX.get(suffix_of(path))


def sibling(path: Path, suffix: str) -> Path:
    """The file of the same stem, whose suffix is in the same case as this one's."""
    upper = path.name[len(stem_of(path)) + 1 :].partition(".")[0].isupper()
    first, dot, compression = suffix[1:].partition(".")
    return path.with_name(f"{stem_of(path)}.{first.upper() if upper else first}{dot}{compression}")


def beside(path: Path, *suffixes: str) -> Path | None:
    """A file that exists with the same stem and one of these suffixes, in either case."""
    names = (stem_of(path) + case for s in suffixes for case in (s, s.upper()))
    candidates = [*(sibling(path, suffix) for suffix in suffixes), *map(path.with_name, names)]
    return next((file for file in candidates if file.is_file()), None)


def header_file(path: Path) -> Path:
    """The header, for either half of a pair. Any other file is its own."""
    kind = format_of(path)
    if kind is None or suffix_of(path) not in kind.data_suffixes:
        return path
    return beside(path, *kind.suffixes) or sibling(path, kind.suffixes[0])


def data_file(path: Path) -> Path | None:
    """Where a header's voxels are, if in a file of their own."""
    kind = format_of(path)
    if kind and kind.data_suffixes:
        return beside(path, *kind.data_suffixes) or sibling(path, kind.data_suffixes[0])
    return next((file for file in _named_files(path) if file.is_file()), None)


def check_data_files(path: Path) -> None:
    """Reading a pipe or a device that a header names might never end."""
    for file in _named_files(path):
        if file.exists() and not file.is_file():
            raise InputError(f"it names {file} for its voxels, which is no ordinary file")


def _named_files(path: Path) -> list[Path]:
    """Those that a NRRD or MetaImage header names, which need not exist."""
    if suffix_of(path) not in (".nrrd", ".nhdr", ".mha", ".mhd"):
        return []
    with path.open("rb") as stream:
        header = stream.read(HEADER_BYTES)
    if not (named := _DATA_FILE.search(header)):
        return []
    is_list = named[1].split()[:1] == [b"LIST"]
    lines = header[named.end() :].splitlines() if is_list else [named[1]]
    names = [line.decode(errors="surrogateescape").strip() for line in lines if line.strip()]
    if any(map(_NETWORK_SHARE.match, names)):
        raise InputError("it names a network share for its voxels; put them beside the header")
    return [path.parent / name for name in names]
