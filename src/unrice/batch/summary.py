"""The study's summary: one table and one page, at the top of the output folder."""

from collections.abc import Callable, Iterable
from operator import attrgetter

from unrice.batch import bids, derivative, outliers, table
from unrice.batch.ledger import Receipt, Slot
from unrice.batch.task import Outcome, Settings, passed_over_by_cause

TABLE, PAGE = "unrice_summary.tsv", "unrice_summary.html"


def check_target(settings: Settings) -> None:
    """Refuse now, rather than after hours of work, to replace a summary that the user changed."""
    if not settings.force:
        Slot(settings.target, TABLE).check_free([TABLE, PAGE])


def write(settings: Settings, gather: Callable[[], Iterable[Outcome]]) -> dict[str, str]:
    """Return the outliers. `gather` is called under a lock, so the last run to end sees it all."""
    from unrice.batch.page import page  # workers have no use for its imports

    is_bids = bids.is_dataset(settings.source)
    # Never the input folder's name, which may be a patient's.
    name = derivative.title(settings) if is_bids else settings.target.name
    slot = Slot(settings.target, TABLE)
    with slot.claimed(wait=True):
        outcomes = sorted(gather(), key=attrgetter("scan"))
        groups = outliers.groups(outcomes, trust_kinds=is_bids)
        flagged = {scan: why for group in groups for scan, why in group.outliers().items()}
        rows = [table.row(outcome, flagged) for outcome in outcomes]
        table.write(slot.draft / TABLE, rows)
        text = page(name, rows, groups, passed_over_by_cause(outcomes))
        (slot.draft / PAGE).write_text(text, encoding="utf-8")
        slot.publish(Receipt(), force=settings.force)
    return flagged
