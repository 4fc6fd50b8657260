"""What was done to a scan: the one source of the JSON output and of every other account."""

import json
from dataclasses import asdict, dataclass

from unrice.version import __version__


@dataclass(frozen=True, kw_only=True)
class Record:
    """`sigma` and `noise_percent` are medians: over the body, and then over a series' volumes."""

    version: str = __version__
    method: str
    weights: str  # SHA-256 of the model file
    fast: bool = False
    input: str
    output: str | None
    shape: tuple[int, ...]
    noise: str  # rician, gaussian, mixed (a series with both) or none (a constant image)
    coils: int | None
    coils_assumed: bool
    sigma: float
    sigma_given: bool
    noise_percent: float
    strength: float
    seconds: float
    warnings: tuple[str, ...]

    def to_json(self) -> str:
        return json.dumps(asdict(self))


def provenance(method: str, weights: str, fast: bool = False) -> str:
    """The version and weights in a few characters, for summaries and image headers."""
    return f"unrice {__version__} {method} {weights[:12]}" + " fast" * fast
