"""The training loop, for any network and recipe."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any, Protocol

import numpy as np
import torch
from numpy.random import Generator
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from unrice.arrays import Floats
from unrice.errors import InputError, UnriceError
from unrice.resources import Progress

Supply = Callable[[], dict[str, Floats]]
VALIDATIONS = 8
FIRST_VALIDATION = 100  # steps: before that, validating costs more than training
CURVE_POINTS = 200
CHECKPOINT_SECONDS = 60.0


class DivergedError(UnriceError):
    """A gradient is no longer finite."""


class Recipe(Protocol):
    """A network, and everything particular to training it."""

    network: nn.Module
    parts: int  # how many batches make one step; threads work on them side by side

    def supply(self, rng: Generator) -> Supply:
        """A source of batches, for the use of one thread at a time."""

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """The terms whose sum is minimised."""

    def optimisers(self) -> list[torch.optim.Optimizer]: ...

    def rate(self, step: int, done: float) -> float:
        """The factor on each optimiser's learning rate."""

    def clip_gradients(self) -> None: ...

    def validate(self, device: torch.device) -> dict[str, float]: ...


@dataclass(frozen=True)
class Budget:
    """Training ends with whichever runs out first."""

    minutes: float | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        limits = [limit for limit in (self.minutes, self.steps) if limit is not None]
        if not limits or not all(0 < limit < np.inf for limit in limits):
            raise InputError("the budget must be a number of minutes or steps above 0")

    def done(self, history: "History") -> float:
        by_time = history.seconds / 60 / self.minutes if self.minutes else 0
        return min(max(by_time, history.steps / self.steps if self.steps else 0), 1)


@dataclass
class History:
    steps: int = 0
    seconds: float = 0.0
    losses: list[dict[str, float]] = field(default_factory=list)
    validation: list[dict[str, float]] = field(default_factory=list)


class Trainer:
    def __init__(self, recipe: Recipe, device: torch.device, threads: int, seed: int) -> None:
        self.recipe, self.history = recipe, History()
        self._device, self._threads, self._seed = device, threads, seed
        self._weights = [w for w in recipe.network.to(device).parameters() if w.requires_grad]
        self._optimisers = recipe.optimisers()
        self._groups = [(g, g["lr"]) for each in self._optimisers for g in each.param_groups]

    def state(self) -> dict[str, Any]:
        return {
            "network": self.recipe.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
            "history": vars(self.history),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.recipe.network.load_state_dict(state["network"])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        groups = (group for each in self._optimisers for group in each.param_groups)
        self._groups = list(zip(groups, (rate for _, rate in self._groups), strict=True))
        self.history = History(**state["history"])

    def run(self, budget: Budget, checkpoint: Callable[[], None], progress: Progress) -> None:
        """Train until the budget is spent, calling `checkpoint` every minute or so."""
        history, workers = self.history, min(self._threads, self.recipe.parts)
        supplies: SimpleQueue[Supply] = SimpleQueue()
        for worker in range(workers):
            rng = np.random.default_rng([self._seed, history.steps, worker])
            supplies.put(self.recipe.supply(rng))
        # Whole batches side by side keep cores busier than one batch split layer by layer.
        each, before = self._threads // workers, torch.get_num_threads()
        pool = ThreadPoolExecutor(workers, initializer=_prepare_thread, initargs=(each,))
        torch.set_num_threads(each)
        try:
            with pool, threadpool_limits(1, "blas"):
                self._spend(budget, lambda: self._step(pool, supplies), checkpoint, progress)
        finally:
            torch.set_num_threads(before)

    def _spend(
        self,
        budget: Budget,
        step: Callable[[], dict[str, float]],
        checkpoint: Callable[[], None],
        progress: Progress,
    ) -> None:
        history, recent = self.history, []
        saved = time.monotonic()
        started = saved - history.seconds
        done = 0.0
        while done < 1:  # once even if a resumed budget is spent, so that the result is validated
            before = budget.done(history)
            for group, full_rate in self._groups:
                group["lr"] = full_rate * self.recipe.rate(history.steps, before)
            recent.append(step())
            history.steps += 1
            history.seconds = time.monotonic() - started
            done = budget.done(history)
            if done == 1 or int(done * CURVE_POINTS) > int(before * CURVE_POINTS):
                history.losses.append({"step": history.steps, **_means(recent)})
                recent.clear()
            due = int(done * VALIDATIONS) > int(before * VALIDATIONS)
            if done == 1 or (due and history.steps >= FIRST_VALIDATION):
                self._validate()
            if done == 1 or time.monotonic() - saved > CHECKPOINT_SECONDS:
                checkpoint()
                saved = time.monotonic()
            progress(done)

    def _step(self, pool: ThreadPoolExecutor, supplies: SimpleQueue[Supply]) -> dict[str, float]:
        parts = list(pool.map(self._gradients, [supplies] * self.recipe.parts))
        for weight, *gradients in zip(self._weights, *(each for each, _ in parts), strict=True):
            weight.grad = sum(gradients[1:], gradients[0]) / len(parts)
        norm = nn.utils.get_total_norm([w.grad for w in self._weights if w.grad is not None])
        if not norm.isfinite():
            raise DivergedError(f"training diverged at step {self.history.steps}; lower the rate")
        self.recipe.clip_gradients()
        list(pool.map(lambda optimiser: optimiser.step(), self._optimisers))
        return _means([losses for _, losses in parts])

    def _gradients(
        self, supplies: SimpleQueue[Supply]
    ) -> tuple[Sequence[Tensor], dict[str, float]]:
        supply = supplies.get()
        try:
            batch = {name: torch.from_numpy(v).to(self._device) for name, v in supply().items()}
        finally:
            supplies.put(supply)
        with self._precision():
            losses = self.recipe.losses(batch)
        gradients = torch.autograd.grad(torch.stack(list(losses.values())).sum(), self._weights)
        return gradients, {name: loss.item() for name, loss in losses.items()}

    def _validate(self) -> None:
        self.recipe.network.eval()
        with torch.no_grad(), self._precision():
            scores = self.recipe.validate(self._device)
        self.recipe.network.train()
        if scores:
            self.history.validation.append({"step": self.history.steps, **scores})

    def _precision(self) -> torch.autocast:
        """bfloat16 where the hardware has it; emulating it is slower than float32."""
        if self._device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = torch.cpu._is_avx512_bf16_supported()
        return torch.autocast(self._device.type, torch.bfloat16, enabled=native)


def _prepare_thread(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)


def _means(rows: Iterable[dict[str, float]]) -> dict[str, float]:
    table = list(rows)
    return {name: float(np.mean([row[name] for row in table])) for name in table[0]}
