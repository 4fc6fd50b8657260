"""How near the default's networks come to this machine's best convolution. Needs `train`."""

import time
from math import prod

import numpy as np
import torch
from timing import table
from torch import nn

from unrice.arrays import network_inputs
from unrice.methods.runtime import CpuGraph
from unrice.resources import thread_count
from unrice.training.export import to_onnx
from unrice.training.quantisation import input_ranges, quantised
from unrice.training.unet_recipe import build_networks
from unrice.weights import read_model

TILE = (1, 1, 96, 96, 192)
WIDE = (1, 128, 24, 48, 48)
LAYERS = 8


def report() -> None:
    """The share is the time that the multiplications alone would take at the peak, over ours."""
    # A peak taken in a slow moment would flatter the networks, so the best of three counts.
    kinds = ("int8", "bfloat16", "float32")
    peaks = {kind: max(_peak(kind) for _ in range(3)) for kind in kinds}
    rows = [[f"Peak in {kind}", f"{peak / 1e9:.0f}", ""] for kind, peak in peaks.items()]
    graphs, inputs = read_model("unet").graphs, _tile(TILE)
    for name, network in (("unrice", "denoiser"), ("--fast", "fast")):
        integers, floats = (count * prod(TILE) for count in _multiplications(network))
        ideals = {
            False: integers / peaks["int8"] + floats / peaks["bfloat16"],
            True: (integers + floats) / peaks["float32"],
        }
        for exact, ideal in ideals.items():
            onnx = graphs[network if exact else f"{network}-int8"]
            seconds = _seconds(CpuGraph(onnx, thread_count(), exact=exact), inputs)
            rate = f"{(integers + floats) / seconds / 1e9:.0f}"
            rows.append([name + ", float32" * exact, rate, f"{100 * ideal / seconds:.0f} %"])
    table("Convolutions", ["", "Billion multiply-adds a second", "Share of the peak"], rows)


def _peak(kind: str) -> float:
    """Of a stack of wide 3x3x3 convolutions, which nothing but arithmetic holds back."""
    stack = nn.Sequential(*(nn.Conv3d(WIDE[1], WIDE[1], 3, padding=1) for _ in range(LAYERS)))
    features = torch.randn(WIDE)
    onnx = to_onnx(stack, {"features": features[:, :, :4, :4, :4]}, ["output"])
    if kind == "int8":
        onnx = quantised(onnx, input_ranges(stack, [[features[:, :, :4, :4, :4]]]))
    graph = CpuGraph(onnx, thread_count(), exact=kind == "float32")
    return LAYERS * prod(WIDE) * WIDE[1] * 27 / _seconds(graph, {"features": features.numpy()})


def _multiplications(network: str) -> tuple[float, float]:
    """For each voxel: in the layers that run in 8 bits, and in the rest."""
    denoiser, shape = build_networks()[network].eval(), (1, 1, 8, 8, 8)
    inputs = [torch.tensor(each) for each in _tile(shape).values()]
    in_integers = input_ranges(denoiser, [inputs])
    shares = {"stem": 1, "full": 1, "head": 1, "half": 1 / 8, "quarter": 1 / 64, "core": 1 / 64}
    coarser = {"up_full": 1 / 8, "up_half": 1 / 64}  # each weight meets each of their inputs once
    counts = [0.0, 0.0]
    for name, weight in denoiser.named_parameters():
        if weight.ndim == 5:
            share = next(v for level, v in (coarser | shares).items() if level in name)
            counts[name not in in_integers] += weight.numel() * share
    return counts[0], counts[1]


def _tile(shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    image = np.random.default_rng(0).random(shape, np.float32)
    return network_inputs(image, np.ones_like(image)) | {
        "sigma": np.full_like(image, 0.3),
        "texture": np.zeros((1, 4), np.float32),
        "coils": np.ones((1, 1), np.float32),
    }


def _seconds(graph: CpuGraph, inputs: dict[str, np.ndarray]) -> float:
    times = []
    for _ in range(4):
        started = time.perf_counter()
        graph(**inputs)
        times.append(time.perf_counter() - started)
    return min(times)
