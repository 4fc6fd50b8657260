"""Putting one image through every contender at every level, and scoring what comes out."""

import os
import time
from contextlib import suppress

from unrice.arrays import Floats
from unrice.evaluation.benchmark.images import Image
from unrice.evaluation.benchmark.plan import NOISY, Group, Plan
from unrice.evaluation.benchmark.store import Result, Store
from unrice.evaluation.contenders import Contender, ContenderError
from unrice.evaluation.metrics import head_mask, psnr, ssim
from unrice.resources import Progress
from unrice.version import __version__
from unrice.volume import Volume


class Denoising:
    def __init__(self, plan: Plan, store: Store) -> None:
        self._plan, self._store = plan, store
        self._failed: set[str] = set()  # a failure is tried again by the next run, not by this one
        self._latest: tuple[object, ...] = ()

    def missing(self, group: Group, image: Image) -> list[tuple[Contender | None, float]]:
        """With a contender's levels together, so that it is compiled once for all of them."""
        plan = self._plan
        return [
            (contender, level)
            for contender in (None, *plan.contenders)
            for level in plan.experiment.levels
            if not self._is_done(group, image, contender, level)
        ]

    def complete(self, group: Group, image: Image, progress: Progress) -> None:
        if missing := self.missing(group, image):
            clean = image.clean()
            for done, (contender, level) in enumerate(missing, 1):
                self._score(group, image, clean, contender, level)
                progress(done / len(missing))

    def time_warm(self, group: Group) -> None:
        """Where every call so far was a first one, as with a single level, make a second."""
        plan, image, level = self._plan, group.images[0], self._plan.experiment.shown_level
        for contender in plan.contenders:
            results = (
                self._store.get(plan.key(each, at, contender.identity)) or {}
                for each in group.images
                for at in plan.experiment.levels
            )
            key = plan.key(image, level, contender.identity)
            if not self._store.has_array(key) or any(each.get("warm") for each in results):
                continue
            clean, times = image.clean(), Result()
            with suppress(ContenderError):  # its scores stand, with no time beside them
                while not times.get("warm"):
                    noisy = image.noisy(clean, level, plan.experiment.seed)
                    _, times = self._timed(contender, noisy)
                result = (self._store.get(key) or {}) | times
                self._store.put(key, contender.identity, result, self._store.array(key))

    def _is_done(self, group: Group, image: Image, by: Contender | None, level: float) -> bool:
        key = self._plan.key(image, level, by.identity if by else NOISY)
        if key in self._failed:
            return True
        if self._is_kept(group, image, level):
            return self._store.has_array(key)
        return "psnr" in (self._store.get(key) or {})

    def _is_kept(self, group: Group, image: Image, level: float) -> bool:
        return level == self._plan.experiment.shown_level and group.is_kept(image)

    def _score(
        self, group: Group, image: Image, clean: Volume, by: Contender | None, level: float
    ) -> None:
        identity = by.identity if by else NOISY
        key, head = self._plan.key(image, level, identity), head_mask(clean.data, image.peak)
        # Made anew from its seed each time, so that no contender can spoil another's input.
        noisy = image.noisy(clean, level, self._plan.experiment.seed)
        try:
            output, result = self._timed(by, noisy) if by else (noisy.data, {})
            for name, score in (("psnr", psnr), ("ssim", ssim)):
                result[name] = score(clean.data, output, peak=image.peak, mask=head)
        except Exception as error:  # one method's fault on one image must not cost hours of others
            self._failed.add(key)
            name = by.name if by else NOISY
            cause = str(error) if isinstance(error, ContenderError) else f"{name}: {error!r}"
            if "psnr" not in (self._store.get(key) or {}):  # it was only run again for its picture
                self._store.put(key, identity, {"failure": cause})
        else:
            kept = output if self._is_kept(group, image, level) else None
            self._store.put(key, identity, result | {"version": __version__}, kept)

    def _timed(self, contender: Contender, noisy: Volume) -> tuple[Floats, Result]:
        """A call is warm if it repeats the last: another model or shape has to be compiled."""
        warm, self._latest = self._latest == (contender, noisy.shape), ()
        started, used = time.perf_counter(), _cpu_seconds()
        output = contender(noisy)
        times = {"seconds": time.perf_counter() - started, "cpu_seconds": _cpu_seconds() - used}
        self._latest = contender, noisy.shape
        return output, times | {"warm": warm}


def _cpu_seconds() -> float:
    """Of this process, and of the commands that it has run."""
    used = os.times()
    return time.process_time() + used.children_user + used.children_system
