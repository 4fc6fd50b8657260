"""A blinded reader study: a page to rate, a key to keep, and a summary of the ratings."""

from unrice.evaluation.review.study import make_study
from unrice.evaluation.review.summary import Summary, summarise

__all__ = ["Summary", "make_study", "summarise"]
