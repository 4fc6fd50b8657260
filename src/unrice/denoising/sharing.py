"""One volume's noise estimate, lent to others of its series whose anatomy hides their noise.

In diffusion, the bright and detailed b = 0 volumes borrow from the weighted ones.
"""

from functools import cached_property
from itertools import islice

from unrice.denoising.frame import Frame
from unrice.methods import Denoiser
from unrice.methods.noise_map import Cells
from unrice.options import Options
from unrice.volume import Scan, frame_count

CANDIDATES = 8  # the first volumes of the series
DOUBTFUL = 0.15  # the standard error of a cell's log sigma
CLEARER = 1.6  # times less doubt, for a volume to lend its estimate
PLAUSIBLE = 2.0  # times its doubt: a volume that differs by more has noise of its own


class SharedEstimate:
    def __init__(self, scan: Scan, denoiser: Denoiser, options: Options) -> None:
        self._scan, self._denoiser, self._options = scan, denoiser, options
        self.borrowers = 0

    def best_for(self, own: Cells) -> Cells:
        if frame_count(self._scan.shape) == 1 or not DOUBTFUL < own.doubt < float("inf"):
            return own
        other = self._clearest
        agrees = other.doubt * CLEARER < own.doubt and (
            abs(other.typical - own.typical) < PLAUSIBLE * own.doubt
        )
        self.borrowers += agrees
        return other if agrees else own

    @cached_property
    def _clearest(self) -> Cells:
        readings = (
            Frame(values, self._scan.affine, self._denoiser, self._options).cells()
            for values in islice(self._scan.frames(), CANDIDATES)
        )
        return min(readings, key=lambda cells: cells.doubt)
