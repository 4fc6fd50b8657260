"""How the default model is trained: its denoisers and its estimator, on the same patches."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from unrice.arrays import Floats, network_inputs
from unrice.errors import InputError
from unrice.training.export import to_onnx
from unrice.training.loop import Supply
from unrice.training.losses import denoising_loss, estimation_loss
from unrice.training.networks.denoisers import FastDenoiser, SliceDenoiser, VolumeDenoiser
from unrice.training.networks.estimator import CELL, TEXTURE_SIZE, Estimator
from unrice.training.networks.unet import GRID
from unrice.training.optimisers import muon_and_adam
from unrice.training.quantisation import input_ranges, quantised
from unrice.training.simulation.anatomy import Source
from unrice.training.simulation.patches import SLICES, VOLUMES, Patches
from unrice.training.validation import score, validation_cases

# What can be trained apart from the rest, and where each is among the networks.
PIECES = {
    "first": "denoiser.first",
    "refiner": "denoiser.refiner",
    "fast": "fast",
    "slices": "slices",
    "estimator": "estimator",
}
PART_VOXELS = 2**16
PART_PIXELS = 2**15  # of single slices; a quarter of that beside volumes
CALIBRATION_PATCHES = 48
REACH = 8  # voxels further than this from a tile change its result by less than rounding does
WARM_UP_STEPS = 60
DECAY_SHARE = 0.8
SIGMA_JITTER = 0.03  # the denoiser is told the noise only as well as the estimator knows it
TEXTURE_JITTER = 0.03


def build_networks() -> nn.ModuleDict:
    networks = nn.ModuleDict(
        {
            "denoiser": VolumeDenoiser(),
            "fast": FastDenoiser(),
            "slices": SliceDenoiser(),
            "estimator": Estimator(),
        }
    )
    for weight in networks.parameters():
        if weight.ndim == 5:
            weight.data = weight.data.contiguous(memory_format=torch.channels_last_3d)
    return networks


class UNetRecipe:
    def __init__(
        self,
        training: Sequence[Source],
        validation: Sequence[Source],
        rate: float,
        *,
        only: Collection[str] = (),
    ) -> None:
        if unknown := set(only) - PIECES.keys():
            raise InputError(f"unet's pieces are {', '.join(PIECES)}, not {min(unknown)!r}")
        self._networks = build_networks().requires_grad_(False)
        self.network: nn.Module = self._networks
        self._trained = {
            name: self._networks.get_submodule(path).requires_grad_()
            for name, path in PIECES.items()
            if name in only or not only
        }
        # The estimator is cheap, and its gradient noisy.
        self.parts = 8 if list(self._trained) == ["estimator"] else 4
        self._sources, self._rate = training, rate
        self._cases = validation_cases(validation)

    def supply(self, rng: Generator) -> Supply:
        patches, pieces = Patches(self._sources, rng), set(self._trained)
        sizes = {}
        if pieces != {"slices"}:
            sizes["volumes"] = PART_VOXELS, VOLUMES
        if pieces & {"slices", "estimator"}:
            sizes["slices"] = PART_PIXELS // (4 if sizes else 1), SLICES

        def batch() -> dict[str, Floats]:
            drawn = {kind: patches.batch(*size) for kind, size in sizes.items()}
            return {f"{kind}.{name}": v for kind in drawn for name, v in drawn[kind].items()}

        return batch

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        volumes, slices = (
            {name.removeprefix(kind): v for name, v in batch.items() if name.startswith(kind)}
            for kind in ("volumes.", "slices.")
        )
        losses: dict[str, Tensor] = {}
        if self._trained.keys() & {"first", "refiner"}:
            both = self._denoising("denoiser", volumes, refine="refiner" in self._trained)
            losses |= dict(zip(("first", "refiner"), both, strict=False))
        if "fast" in self._trained:
            (losses["fast"],) = self._denoising("fast", volumes)
        if "slices" in self._trained:
            (losses["slices"],) = self._denoising("slices", slices)
        if "estimator" in self._trained:
            losses["estimator"] = self._estimation(volumes) + self._estimation(slices) / 8
        return losses

    def _denoising(self, name: str, batch: dict[str, Tensor], **options: bool) -> list[Tensor]:
        image, valid, sigma, texture = (batch[k] for k in ("image", "valid", "sigma", "texture"))
        sigma = sigma * torch.exp(SIGMA_JITTER * torch.randn_like(sigma[:, :, :1, :1, :1]))
        texture = texture + TEXTURE_JITTER * torch.randn_like(texture)
        inputs = (image, valid, batch["steps"], sigma, texture, batch["coils"])
        found = self._networks[name](*inputs, **options)
        return [denoising_loss(image - sigma * noise, batch) for noise in found]

    def _estimation(self, batch: dict[str, Tensor]) -> Tensor:
        beyond = (0, 0, 0, 0, 0, -batch["image"].shape[2] % CELL[0])
        image, valid, steps = (
            nn.functional.pad(batch[name], beyond) for name in ("image", "valid", "steps")
        )
        sigma = nn.functional.pad(batch["sigma"], beyond, "replicate")
        estimate = self._networks["estimator"](image, valid, steps)
        return estimation_loss(estimate, sigma, batch["texture"], valid)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        if "refiner" in self._trained and "first" not in self._trained:
            denoiser = self._networks["denoiser"]
            assert isinstance(denoiser, VolumeDenoiser)
            denoiser.refiner.start_from(denoiser.first)
        pieces = self._trained.values()
        return [each for piece in pieces for each in muon_and_adam(piece, self._rate)]

    def rate(self, step: int, done: float) -> float:
        return min((step + 1) / WARM_UP_STEPS, 1, (1 - done) / DECAY_SHARE)

    def clip_gradients(self) -> None:
        for piece in self._trained.values():
            nn.utils.clip_grad_norm_(piece.parameters(), 1.0)

    def validate(self, device: torch.device) -> dict[str, float]:
        return score(self._networks, self._cases, device)

    def export(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """The manifest and the graphs of a model file."""
        volume = np.ones((1, 1, 16, 24, 32), np.float32)
        seen = {name: torch.tensor(v) for name, v in network_inputs(volume, volume).items()}
        told = seen | {
            "sigma": torch.tensor(volume),
            "texture": torch.zeros(1, TEXTURE_SIZE),
            "coils": torch.ones(1, 1),
        }
        networks = self._networks.cpu()
        graphs = {
            "estimator": to_onnx(networks["estimator"], seen, ["log_sigma", "spread", "texture"]),
        }
        patches = Patches(self._sources, np.random.default_rng(0))
        blocks = {(16, 32, 32): 1.0}
        for name, shapes in (("denoiser", blocks), ("fast", blocks), ("slices", SLICES)):
            graphs[name] = to_onnx(networks[name], told, ["noise"])
            batches = (patches.batch(1, shapes) for _ in range(CALIBRATION_PATCHES))
            examples = ([torch.tensor(batch[key]) for key in told] for batch in batches)
            ranges = input_ranges(networks[name], examples)
            graphs[f"{name}-int8"] = quantised(graphs[name], ranges)
        return {"architecture": "unet", "grid": GRID, "reach": REACH, "cell": CELL}, graphs
