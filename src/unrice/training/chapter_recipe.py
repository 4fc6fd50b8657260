"""The chapter's way to train, for its own network and for DnCNN alike."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from unrice.arrays import slice_axis_first
from unrice.errors import InputError
from unrice.io import open_scan
from unrice.training.export import to_onnx
from unrice.training.loop import Supply
from unrice.training.networks.planar import (
    DEPTH,
    PlanarNetwork,
    multiplication_count,
    parameter_count,
)
from unrice.training.presets import ModelRecipe, Preset, Request
from unrice.training.slabs import split_slices
from unrice.training.slice_patches import BATCH, SIDE, Slab, add_noise, draw_batch
from unrice.training.subjects import ScanFile
from unrice.training.validation import HEAD, MAX_SCANS
from unrice.volume import frame_shape

EPOCHS = 50
EPOCH_STEPS = 4000 // BATCH  # an epoch is 4,000 patches, drawn afresh
DECAY = 0.92  # of the learning rate, an epoch
FIXED_STATISTICS = 0.7  # the share of the budget after which batch normalisation stops adapting
VALIDATION_PERCENTS = (5, 15, 35)
VALIDATION_SIDE = 128


class ChapterRecipe:
    parts = 1  # batch normalisation needs the whole batch, and is not safe in parallel threads

    def __init__(
        self,
        architecture: str,
        denoiser: PlanarNetwork,
        training: Sequence[Slab],
        validation: Sequence[Slab],
        held_out: list[dict[str, Any]],
        rate: float,
    ) -> None:
        self._architecture, self._denoiser, self._rate = architecture, denoiser, rate
        self.network: nn.Module = nn.ModuleDict({"denoiser": denoiser})
        self._training, self._validation = training, validation[:MAX_SCANS]
        self._held_out, self._done = held_out, 0.0

    def supply(self, rng: Generator) -> Supply:
        return partial(draw_batch, self._training, rng)

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Equation 6.6, summed over a patch and averaged over the batch."""
        for layer in self._denoiser.modules():
            if isinstance(layer, nn.BatchNorm2d):
                # The last epochs fit the weights to the very statistics that inference uses.
                layer.train(self._done < FIXED_STATISTICS)
        image = batch["image"]
        error = (self._denoiser(image) - (image - batch["clean"])) * batch["valid"]
        return {"denoiser": error.square().sum() / 2 / len(image)}

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(self._denoiser.parameters(), self._rate)]

    def rate(self, step: int, done: float) -> float:
        """Any budget is divided into 50 epochs, so a short run decays as far as a long one."""
        self._done = done
        return DECAY ** int(EPOCHS * done)

    def clip_gradients(self) -> None:
        """The chapter does not."""

    def validate(self, device: torch.device) -> dict[str, float]:
        gains: dict[str, list[float]] = {}
        for seed, slab in enumerate(self._validation):
            plane = slab.data[len(slab.data) // 2]
            top, left = (max(side - VALIDATION_SIDE, 0) // 2 for side in plane.shape)
            plane = plane[top : top + VALIDATION_SIDE, left : left + VALIDATION_SIDE]
            head = plane > HEAD
            for percent in VALIDATION_PERCENTS if head.any() else ():
                scale = slab.scale(percent / 100)
                noisy = add_noise(plane, percent / 100, seed)
                found = self._denoiser(torch.from_numpy(noisy / scale)[None, None].to(device))
                denoised = noisy - scale * found[0, 0].cpu().numpy()
                before, after = (np.mean((x - plane)[head] ** 2) for x in (noisy, denoised))
                gain = 10 * np.log10(before / after)
                gains.setdefault(f"gain at {percent} % (dB)", []).append(gain)
        return {name: float(np.mean(values)) for name, values in gains.items()}

    def export(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        graph = to_onnx(self._denoiser, {"image": torch.ones(1, 1, SIDE, SIDE)}, ["noise"])
        return {
            "architecture": self._architecture,
            "reach": DEPTH,
            "parameters": parameter_count(self._denoiser),
            "multiplications_per_pixel": multiplication_count(self._denoiser),
            "held_out": self._held_out,
        }, {"denoiser": graph}


def chapter_preset(architecture: str, network: Callable[[], PlanarNetwork], rate: float) -> Preset:
    build = partial(_build, architecture, network)
    return Preset(
        build, rate, rate / 20, steps=EPOCHS * EPOCH_STEPS, clean_with=None, tissue_maps=False
    )


def _build(
    architecture: str, network: Callable[[], PlanarNetwork], request: Request
) -> tuple[ModelRecipe, dict[str, Any]]:
    if request.only:
        raise InputError(f"{architecture} is one network, with no pieces to train alone")
    if request.validate:
        raise InputError(f"{architecture} holds out a slab of every scan, not named subjects")
    slabs: dict[str, list[Slab]] = {"training": [], "validation": []}
    account: dict[str, list[str]] = {"training": [], "validation": [], "held_out": []}
    held_out = []
    for scan, source in request.sources.items():
        split, axis = split_slices(len(source.data), source.voxel_mm[0]), _slice_axis(scan)
        uses = [("training", slices) for slices in split.training]
        if split.held_out:
            uses += [("validation", split.validation), ("held_out", split.held_out)]
            first, last = split.held_out[0], split.held_out[-1]
            held_out.append({"scan": scan.name, "axis": axis, "first": first, "last": last})
        for use, slices in uses:
            account[use].append(f"{scan.name} axis {axis} slices {slices[0]}-{slices[-1]}")
            if use in slabs and len((slab := Slab(source, slices)).body):
                slabs[use].append(slab)
    if not slabs["training"]:
        raise InputError("there is nothing to train on outside the held-out slices")
    recipe = ChapterRecipe(
        architecture, network(), slabs["training"], slabs["validation"], held_out, request.rate
    )
    return recipe, {f"{use}_slices": names for use, names in account.items()}


def _slice_axis(scan: ScanFile) -> int:
    """In the file's own order of axes."""
    opened = open_scan(scan.source)
    return slice_axis_first(frame_shape(opened.shape), opened.affine)[0]
