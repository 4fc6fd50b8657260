"""Any denoisers on any clean scans at any noise levels, resumably, to one page and CSV files.

experiment = Experiment(data_sets=[DataSet(name="IXI", paths=[Path("IXI-T1")])])
run(experiment, contenders.choose(["nlm", "unet"]), Path("results"))
"""

from unrice.evaluation.benchmark.outputs import Outcome
from unrice.evaluation.benchmark.runner import run
from unrice.evaluation.benchmark.settings import DataSet, Experiment

__all__ = ["DataSet", "Experiment", "Outcome", "run"]
