"""Evidence of safety: what a denoiser does to things that people measure, where the truth is known.

results = run(contenders, tissue=(t1, tissue_map))
to_html(results), to_markdown(results), dataclasses.asdict(results)
"""

from unrice.evaluation.safety.results import Figure, Results, Row, Table
from unrice.evaluation.safety.suite import CHECKS, run
from unrice.evaluation.safety.tables import to_html, to_markdown

__all__ = ["CHECKS", "Figure", "Results", "Row", "Table", "run", "to_html", "to_markdown"]
