"""How the default model is trained: its denoiser and its estimator, on the same patches."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from unrice.arrays import network_inputs
from unrice.training.export import to_onnx
from unrice.training.loop import Supply
from unrice.training.losses import denoising_loss, estimation_loss
from unrice.training.networks.estimator import CELL, Estimator
from unrice.training.networks.unet import GRID, REACH, TEXTURE_SIZE, UNet
from unrice.training.optimisers import muon_and_adam
from unrice.training.simulation.anatomy import Source
from unrice.training.simulation.patches import Patches
from unrice.training.validation import score, validation_cases

PART_VOXELS = 2**16
WARM_UP_STEPS = 60
DECAY_SHARE = 0.8
SIGMA_JITTER = 0.03  # the denoiser is told the noise only as well as the estimator knows it
TEXTURE_JITTER = 0.03


def build_networks() -> nn.ModuleDict:
    networks = nn.ModuleDict({"denoiser": UNet(), "estimator": Estimator()})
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
        estimator_only: bool = False,
    ) -> None:
        self._networks = build_networks()
        self.network: nn.Module = self._networks
        self._networks["denoiser"].requires_grad_(not estimator_only)
        self._trained = ["estimator"] if estimator_only else ["denoiser", "estimator"]
        self.parts = 12 if estimator_only else 4  # the estimator is cheap, and its gradient noisy
        self._sources, self._rate = training, rate
        self._cases = validation_cases(validation)

    def supply(self, rng: Generator) -> Supply:
        return partial(Patches(self._sources, rng).batch, PART_VOXELS)

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        image, valid, sigma, texture = (batch[k] for k in ("image", "valid", "sigma", "texture"))
        seen = (image, valid, batch["steps"])
        estimate = self._networks["estimator"](*seen)
        losses = {"estimator": estimation_loss(estimate, sigma, texture, valid)}
        if "denoiser" in self._trained:
            told = sigma * torch.exp(SIGMA_JITTER * torch.randn_like(sigma[:, :, :1, :1, :1]))
            told_texture = texture + TEXTURE_JITTER * torch.randn_like(texture)
            noise = told * self._networks["denoiser"](*seen, told, told_texture, batch["coils"])
            losses["denoiser"] = denoising_loss(image - noise, batch["clean"], sigma, valid)
        return losses

    def optimisers(self) -> list[torch.optim.Optimizer]:
        networks = [self._networks[name] for name in self._trained]
        return [each for network in networks for each in muon_and_adam(network, self._rate)]

    def rate(self, step: int, done: float) -> float:
        return min((step + 1) / WARM_UP_STEPS, 1, (1 - done) / DECAY_SHARE)

    def clip_gradients(self) -> None:
        for name in self._trained:
            nn.utils.clip_grad_norm_(self._networks[name].parameters(), 1.0)

    def validate(self, device: torch.device) -> dict[str, float]:
        return score(self._networks["denoiser"], self._networks["estimator"], self._cases, device)

    def export(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """The manifest and the graphs of a model file."""
        volume = np.ones((1, 1, 16, 24, 32), np.float32)
        seen = {name: torch.tensor(v) for name, v in network_inputs(volume, volume).items()}
        told = {
            "sigma": torch.tensor(volume),
            "texture": torch.zeros(1, TEXTURE_SIZE),
            "coils": torch.ones(1, 1),
        }
        graphs = {
            "denoiser": to_onnx(self._networks["denoiser"], seen | told, ["noise"]),
            "estimator": to_onnx(
                self._networks["estimator"],
                seen,
                ["log_sigma", "spread", "texture"],
            ),
        }
        return {"architecture": "unet", "grid": GRID, "reach": REACH, "cell": CELL}, graphs
