"""Training models with PyTorch. Needs the `train` extra."""

from unrice.errors import needs_extra

with needs_extra("train"):
    from unrice.training.ablation import ablate
    from unrice.training.run import train

__all__ = ["ablate", "train"]
