"""The summary as tab-separated values, in which no name can act as a spreadsheet's formula."""

from collections.abc import Iterable
from pathlib import Path

from unrice.batch.task import Outcome
from unrice.record import Record, provenance

COLUMNS = (
    *("scan", "status", "noise_percent", "sigma", "peak_snr", "seconds", "outlier", "warnings"),
    *("cause", "noise_model", "shape", "output", "report", "made_by"),
)
PATHS = ("scan", "output", "report")
MISSING = "n/a"

Row = dict[str, str | float | None]


def row(outcome: Outcome, outliers: dict[str, str]) -> Row:
    values: Row = dict.fromkeys(COLUMNS) | {
        "scan": outcome.scan,
        "status": outcome.status,
        "outlier": outliers.get(outcome.scan),
        "cause": outcome.cause,
        "output": outcome.output,
        "report": outcome.report,
    }
    if record := outcome.record:
        values |= {
            "noise_percent": record.noise_percent,
            "sigma": record.sigma,
            "peak_snr": 100 / record.noise_percent if record.noise_percent else None,
            "seconds": record.seconds,
            "warnings": "; ".join(record.warnings),
            "noise_model": record.noise,
            "shape": "x".join(map(str, record.shape)),
            "made_by": _maker(record),
        }
    return values


def _maker(record: Record) -> str:
    """With the options that were given, since runs with different ones may share a folder."""
    strength = f", strength {record.strength:g}" * (record.strength != 1)
    coils = f", {record.coils} coils" if record.coils and not record.coils_assumed else ""
    return provenance(record.method, record.weights, record.fast) + strength + coils


def write(path: Path, rows: Iterable[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as table:
        print(*COLUMNS, sep="\t", file=table)
        for values in rows:
            print(*(_cell(name, values[name]) for name in COLUMNS), sep="\t", file=table)


def _cell(column: str, value: str | float | None) -> str:
    if value is None or value == "":
        return MISSING
    if not isinstance(value, str):
        return f"{value:.5g}"
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in value)
    if column in PATHS and not text[0].isalpha():
        text = f"./{text}"  # still the same path
    elif not text[0].isalnum():
        text = f"'{text}"
    # Quoted for commas and semicolons too, as some spreadsheets split on those by default.
    return '"' + text.replace('"', '""') + '"' if any(c in text for c in '",;') else text
