"""Telling whether a file has changed: by its dates where they agree, and else by its content."""

from pathlib import Path
from typing import Literal, NamedTuple

from isal import isal_zlib

CHUNK = 2**20

# How a file is checked. "content" reads one that was touched or copied, and "dates" takes it as
# changed. "look" reads nothing either, but trusts the size and the date that a copy can keep.
Care = Literal["content", "dates", "look"]


class Stamp(NamedTuple):
    size: int
    modified_ns: int
    changed_ns: int  # unlike the date above, no program can set this one back
    checksum: int
    annexed: str  # git-annex's name for the content, if the file is one of its links

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        return cls(*_outline(path), _checksum(path), _annex_key(path))

    def renewed(self, path: Path) -> "Stamp":
        """With the dates of a file that is known to have this content."""
        try:
            return Stamp(*_outline(path), self.checksum, _annex_key(path))
        except FileNotFoundError:
            return self

    def fits(self, path: Path, care: Care = "content") -> bool:
        try:
            outline = _outline(path)
            if outline == self[:3]:
                return True
            if care == "look":
                return outline[:2] == self[:2]
            return care == "content" and outline[0] == self.size and _checksum(path) == self[3]
        except OSError:  # DataLad may have dropped the content, which its link still names
            return bool(self.annexed) and self.annexed == _annex_key(path)


def _annex_key(path: Path) -> str:
    try:
        link = path.readlink()
    except OSError:
        return ""
    return link.name if "annex/objects/" in link.as_posix() else ""


def _outline(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as stream:
        while chunk := stream.read(CHUNK):
            checksum = isal_zlib.crc32(chunk, checksum)
    return checksum
