"""The chapter's network: depthwise separable blocks with PReLU, LRN and skip connections."""

from torch import Tensor, nn

from unrice.training.networks.activations import BETA, K, LocalResponseNorm, PReLU
from unrice.training.networks.planar import DEPTH, WIDTH, PlanarNetwork

FIRST_SLOPE = 0.05
SKIP_SPAN = 3  # blocks
BRANCH_GAIN = 0.3  # a skipped branch starts small, so that their sum does not grow with depth


class DscLrn(PlanarNetwork):
    """Each argument switches off one of the chapter's changes to DnCNN, for the ablation."""

    def __init__(
        self, *, lrn: bool = True, prelu: bool = True, skips: bool = True, separable: bool = True
    ) -> None:
        def activation() -> nn.Module:
            return PReLU(WIDTH, FIRST_SLOPE) if prelu else nn.ReLU()

        def block() -> nn.Module:
            # LRN scales small values by K^-BETA, so without this the signal would fade with depth.
            convolutions = _convolutions(separable, gain=K**BETA if lrn else 1)
            normalisation = [LocalResponseNorm(WIDTH)] if lrn else []
            return nn.Sequential(*convolutions, activation(), *normalisation)

        def group() -> nn.Module:
            blocks = [block() for _ in range(SKIP_SPAN)]
            return Skip(*blocks) if skips else nn.Sequential(*blocks)

        super().__init__([activation(), *(group() for _ in range((DEPTH - 2) // SKIP_SPAN))])


class Skip(nn.Sequential):
    def __init__(self, *blocks: nn.Module) -> None:
        super().__init__(*blocks)
        *_, last = (layer for layer in self.modules() if isinstance(layer, nn.Conv2d))
        last.weight.data *= BRANCH_GAIN

    def forward(self, input: Tensor) -> Tensor:
        added: Tensor = input + super().forward(input)  # type: ignore[no-untyped-call]
        return added


def _convolutions(separable: bool, gain: float) -> list[nn.Conv2d]:
    mixing = nn.Conv2d(WIDTH, WIDTH, 1 if separable else 3, padding=0 if separable else 1)
    nn.init.kaiming_normal_(mixing.weight)
    mixing.weight.data *= gain
    if not separable:
        return [mixing]
    depthwise = nn.Conv2d(WIDTH, WIDTH, 3, padding=1, groups=WIDTH, bias=False)
    nn.init.kaiming_normal_(depthwise.weight, nonlinearity="linear")
    return [depthwise, mixing]
