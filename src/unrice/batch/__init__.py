"""Whole studies: a BIDS dataset or any folder, on this machine or on a Dask cluster."""

from unrice.batch.plan import Plan, plan_study
from unrice.batch.study import Study, denoise_study, run_study
from unrice.batch.task import Outcome

__all__ = ["Outcome", "Plan", "Study", "denoise_study", "plan_study", "run_study"]
