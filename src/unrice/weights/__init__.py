"""Model files, shipped or the user's own: a zip of ONNX graphs and a JSON manifest, never code."""

import hashlib
import io
import json
import zipfile
import zlib
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from unrice.errors import InputError

FORMAT_VERSION = 1
SUFFIX = ".unrice"
MAX_BYTES = 2**30
SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob(f"*{SUFFIX}"))}


@dataclass(frozen=True)
class ModelFile:
    name: str
    sha256: str
    manifest: dict[str, Any]
    graphs: dict[str, bytes]


def locate(method: str | PathLike[str]) -> Path:
    """The file of a shipped model's name, or the path itself."""
    path = SHIPPED.get(str(method), Path(method))
    if not path.is_file():
        names = ", ".join([*SHIPPED, "nlm", "wnnm"])
        raise InputError(f"{method} is neither a method ({names}) nor a model file")
    return path


def read_model(method: str | PathLike[str]) -> ModelFile:
    path = locate(method)
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_BYTES:,} bytes for a model file")
    content = path.read_bytes()
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_BYTES:,} bytes")
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["format_version"] > FORMAT_VERSION:
                raise ValueError("a newer unrice wrote it; upgrade to use it")
            graphs = {name: archive.read(f"{name}.onnx") for name in manifest["graphs"]}
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a usable unrice model file: {error}") from error
    return ModelFile(path.stem, hashlib.sha256(content).hexdigest(), manifest, graphs)


def write_model(path: Path, manifest: dict[str, Any], graphs: dict[str, bytes]) -> None:
    manifest = {"format_version": FORMAT_VERSION, "graphs": list(graphs), **manifest}
    with zipfile.ZipFile(path, "w") as archive:
        # A bare ZipInfo has a fixed date, so equal weights give an equal hash.
        archive.writestr(zipfile.ZipInfo("manifest.json"), json.dumps(manifest, indent=1))
        for name, graph in graphs.items():
            archive.writestr(zipfile.ZipInfo(f"{name}.onnx"), graph)
