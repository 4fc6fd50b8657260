"""The slices of one scan that readers will see, as each method leaves them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from unrice.arrays import Floats
from unrice.denoising.frame import BODY
from unrice.errors import InputError
from unrice.evaluation.contenders import Contender
from unrice.evaluation.review.files import CLEAN, NOISY
from unrice.evaluation.slices import Picks, picked
from unrice.io import FilePath, open_scan
from unrice.noise import SLIGHT, add_rician_noise, reference_intensity, sigma_for
from unrice.report.pictures import Window
from unrice.report.planes import Plane, planes
from unrice.volume import Volume, frame_count, frame_shape

Pictures = dict[str, np.ndarray]  # 8-bit pixels by method
FULL_ENOUGH = 0.5  # of the fullest slice's body


class Subject:
    """Reads the scan on creation, so that a faulty one stops a study before any denoising."""

    def __init__(
        self, source: FilePath, *, plane: str | None, slices: Picks | None, count: int
    ) -> None:
        self.name, self._source = str(source), source
        scan = open_scan(source)
        self.files, self._affine = scan.files, scan.affine
        self.notes = [f"{source}: {note}" for note in scan.notes]
        if frame_count(scan.shape) > 1:
            self.notes.append(f"{source}: only the first volume is shown")
        shape, frame = frame_shape(scan.shape), self._read()
        try:
            self.plane = _unthinned(_named(planes(scan), plane), shape)
            self.axis = self.plane.axes[0]
            if not (brightest := reference_intensity(frame)):
                raise InputError("it has no signal")
            if slices is None:
                self.indices = _spread(np.abs(frame) > BODY * brightest, self.plane, count)
            else:
                self.indices = picked(slices, shape[self.axis])
        except InputError as error:
            raise InputError(f"{source}: {error}") from error
        signed = np.mean(frame < -SLIGHT * brightest) > 0.01
        self._window = Window(-brightest if signed else 0.0, brightest, 256)

    def check_noise(self, percent: float, reference: float | None) -> None:
        try:
            sigma_for(self._read(), percent, reference)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error

    def cases(
        self,
        contenders: Sequence[Contender],
        *,
        percent: float | None,
        reference: float | None,
        seed: int,
        context: int | None,
    ) -> Iterator[tuple[int, Pictures]]:
        """Each chosen slice's index and pictures, all under the scan's one window."""
        frame = self._read()
        given = {NOISY: frame}
        if percent is not None:
            noisy = add_rician_noise(frame, percent, reference=reference, seed=seed)
            given = {NOISY: noisy, CLEAN: frame}
        for start, stop, indices in self._slabs(frame.shape[self.axis], context):
            affine = self._affine.copy()
            affine[:3, 3] += start * affine[:3, self.axis]
            cases = {i: {name: self._pixels(v, i) for name, v in given.items()} for i in indices}
            for contender in contenders:
                slab = given[NOISY].take(range(start, stop), self.axis)
                denoised = contender(Volume(slab, affine))
                for index, pictures in cases.items():
                    pictures[contender.name] = self._pixels(denoised, index - start)
            yield from cases.items()

    def _slabs(self, length: int, context: int | None) -> list[tuple[int, int, list[int]]]:
        if context is None:
            return [(0, length, self.indices)]
        return [(max(i - context, 0), min(i + context + 1, length), [i]) for i in self.indices]

    def _pixels(self, values: Floats, index: int) -> np.ndarray:
        return self._window.quantise(np.nan_to_num(self.plane.cut(values, index)))

    def _read(self) -> Floats:
        return next(open_scan(self._source).frames())


def _named(choices: list[Plane], name: str | None) -> Plane:
    for plane in choices:
        if name is None or plane.name.lower() == name.lower():
            return plane
    raise InputError(f"it has no {name} plane, or does not say which that is")


def _unthinned(plane: Plane, shape: tuple[int, ...]) -> Plane:
    """Readers judge sharpness, so they get every voxel."""
    rows, columns = (
        np.arange(shape[axis])[:: 1 if shown[0] <= shown[-1] else -1]
        for axis, shown in zip(plane.axes[1:], (plane.rows, plane.columns), strict=True)
    )
    return replace(plane, rows=rows, columns=columns, thinned=False)


def _spread(body: np.ndarray, plane: Plane, count: int) -> list[int]:
    """The middles of `count` equal parts of the slices that show much of the body."""
    areas = body.sum(axis=plane.axes[1:])
    full = np.flatnonzero(areas >= FULL_ENOUGH * areas.max())
    return [int(part[len(part) // 2]) for part in np.array_split(full, min(count, len(full)))]
