"""What makes a folder of denoised scans a BIDS derivative: its description and its sidecars."""

import json
import os
from pathlib import Path
from typing import Any

from unrice.batch.bids import DESCRIPTION
from unrice.batch.ledger import Slot
from unrice.batch.task import REPORTS, Settings, Task
from unrice.errors import InputError, NotMagnitudeError
from unrice.record import Record

BIDS_VERSION = "1.10.0"
RAW = "bids:raw:"
REFERENCES = ("IntendedFor", "AnatomicalImage", "BasedOn", "RawSources", "SpatialReference")
README = """\
Scans denoised by unrice, for research use. unrice is not a medical device.

Each scan has the grid and units of its source. Its JSON sidecar holds the source's metadata, names
the source under "Sources", and gives the weights, options and noise level under "Denoising".
unrice_summary.html and unrice_summary.tsv list every scan, and what was passed over.
"""
# BIDS 1.11 has no rule for a gradient table with a `desc`, yet tools find it by its scan's name.
BIDSIGNORE = ("unrice_summary.*", REPORTS, "*.bval", "*.bvec")


def check_target(settings: Settings) -> None:
    if _is_another_dataset(settings.target) and not settings.force:
        raise InputError(
            f"{settings.target} holds a dataset that unrice did not write; choose another folder, "
            f"or use --force to replace its {DESCRIPTION}"
        )


def describe(settings: Settings) -> None:
    """Write the dataset's own files. What the user has since added to them is kept."""
    slot, path = Slot(settings.target, DESCRIPTION), settings.target / DESCRIPTION
    with slot.claimed(wait=True):
        present = _read(path) if path.exists() and not _is_another_dataset(settings.target) else {}
        description = _description(settings) | present
        ours, *others = description["GeneratedBy"]
        description["GeneratedBy"] = [ours | {"Version": settings.version}, *others]
        texts = {} if any(settings.target.glob("README*")) else {"README": README}
        ignore = settings.target / ".bidsignore"
        lines = ignore.read_text("utf-8", "replace").splitlines() if ignore.exists() else []
        if missing := [line for line in BIDSIGNORE if line not in lines]:
            texts[ignore.name] = "\n".join([*lines, *missing, ""])
        if description != present:
            texts[DESCRIPTION] = _text(description)
        for name, text in texts.items():
            (slot.draft / name).write_text(text, encoding="utf-8")
            (slot.draft / name).replace(settings.target / name)


def title(settings: Settings) -> str:
    return str(_read(settings.target / DESCRIPTION).get("Name", settings.target.name))


def inherited_metadata(task: Task) -> dict[str, Any]:
    """The source's sidecars merged, with their links still leading to the source dataset."""
    metadata: dict[str, Any] = {}
    for path in task.sidecars or ():
        metadata |= _read(path)
    if metadata.get("Units") == "rad":
        raise NotMagnitudeError("it is a phase image, going by its sidecar's units")
    participant = task.output.parts[0]
    for key in metadata.keys() & REFERENCES:
        folder = f"{participant}/" if key == "IntendedFor" else ""
        metadata[key] = _relinked(metadata[key], folder)
    return metadata


def sidecar(task: Task, inherited: dict[str, Any], record: Record) -> str:
    """It holds no time or absolute path, so that equal runs give equal bytes."""
    denoising = {
        "Software": "unrice",
        "Version": record.version,
        "Method": record.method,
        "WeightsSHA256": record.weights,
        "Fast": record.fast,
        "Strength": record.strength,
        "NoiseModel": record.noise,
        "Coils": record.coils,
        "CoilsAssumed": record.coils_assumed,
        "Sigma": record.sigma,
        "NoisePercent": record.noise_percent,
        "Warnings": record.warnings,
    }
    own = {
        "Description": "Denoised by unrice, on the grid and in the units of its source.",
        "Sources": [RAW + task.scan],
        "Denoising": denoising,
    }
    return _text({"SkullStripped": False} | inherited | own)


def _relinked(link: Any, folder: str) -> Any:
    if isinstance(link, list):
        return [_relinked(item, folder) for item in link]
    if not isinstance(link, str):
        return link
    if link.startswith("bids::"):
        return RAW + link.removeprefix("bids::")
    return RAW + folder + link if ":" not in link and "/" in link else link


def _description(settings: Settings) -> dict[str, Any]:
    try:
        raw = _read(settings.source / DESCRIPTION)
    except InputError:  # the scans do not depend on it
        raw = {}
    doi = raw.get("DatasetDOI") if str(raw.get("DatasetDOI")).startswith(("doi:", "10.")) else None
    doi = doi and "doi:" + doi.removeprefix("doi:")
    link = _discreet_link(settings) or doi or "sourcedata/raw"
    return {
        "Name": f"{raw.get('Name', 'MR scans')}, denoised",
        "BIDSVersion": BIDS_VERSION,
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "unrice", "Description": "Blind removal of noise from MR images"}],
        "SourceDatasets": [{"URL": link} | ({"DOI": doi} if doi else {})],
        "DatasetLinks": {"raw": link},
    }


def _discreet_link(settings: Settings) -> str | None:
    """The way from the derivative to its source, unless that spells out private folders."""
    if settings.source.anchor != settings.target.anchor:
        return None
    link = Path(os.path.relpath(settings.source, settings.target))
    named = [part for part in link.parts if part != os.pardir]
    inside = settings.source.is_relative_to(settings.target)
    return link.as_posix() if inside or len(named) <= 1 else None


def _is_another_dataset(folder: Path) -> bool:
    if not os.path.lexists(folder / DESCRIPTION):
        return False
    try:
        return bool(_read(folder / DESCRIPTION)["GeneratedBy"][0]["Name"] != "unrice")
    except (InputError, LookupError, TypeError):
        return True


def _read(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} does not hold a JSON object")
    return content


def _text(content: dict[str, Any]) -> str:
    return json.dumps(content, indent=2) + "\n"
