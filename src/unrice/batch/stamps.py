"""Telling whether a file has changed: by its dates where they agree, and else by its content."""

from pathlib import Path
from typing import NamedTuple

from isal import isal_zlib

CHUNK = 2**20


class Stamp(NamedTuple):
    size: int
    modified_ns: int
    changed_ns: int  # unlike the date above, no program can set this one back
    checksum: int

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        return cls(*_outline(path), _checksum(path))

    def renewed(self, path: Path) -> "Stamp":
        """With the dates of a file that is known to have this content."""
        return Stamp(*_outline(path), self.checksum)

    def fits(self, path: Path, *, read: bool = True) -> bool:
        """Without `read`, a file that was only touched or copied does not fit."""
        try:
            outline = _outline(path)
            if outline == self[:3]:
                return True
            return read and outline[0] == self.size and _checksum(path) == self.checksum
        except OSError:
            return False


def _outline(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as stream:
        while chunk := stream.read(CHUNK):
            checksum = isal_zlib.crc32(chunk, checksum)
    return checksum
