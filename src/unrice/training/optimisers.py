"""Muon for the inner convolutions and Adam for the rest."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

MIN_MUON_SIDE = 16


class ConvolutionMuon(torch.optim.Muon):
    """PyTorch's Muon takes only matrices, so it is given each kernel as a view of one."""

    def __init__(self, kernels: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        self._pairs = [(kernel, _as_matrix(kernel.detach())) for kernel in kernels]
        if any(kernel.data_ptr() != matrix.data_ptr() for kernel, matrix in self._pairs):
            raise ValueError("Muon needs kernels in channels-last layout")
        super().__init__([matrix for _, matrix in self._pairs], lr, weight_decay)
        self.register_step_pre_hook(self._share_gradients)

    def _share_gradients(self, *_: object) -> None:
        for kernel, matrix in self._pairs:
            matrix.grad = None if kernel.grad is None else _as_matrix(kernel.grad)


def _as_matrix(kernel: Tensor) -> Tensor:
    return kernel.movedim(1, -1).reshape(len(kernel), -1)


def muon_and_adam(network: nn.Module, rate: float) -> list[torch.optim.Optimizer]:
    def is_inner(weight: Tensor) -> bool:
        return weight.ndim > 2 and min(weight.shape[:2]) >= MIN_MUON_SIDE

    weights = list(network.parameters())
    return [
        ConvolutionMuon(filter(is_inner, weights), lr=rate, weight_decay=0.02),
        torch.optim.Adam([w for w in weights if not is_inner(w)], lr=rate / 4, betas=(0.9, 0.99)),
    ]
