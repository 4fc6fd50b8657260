from pathlib import Path

import pytest

from unrice import InputError, denoise
from unrice.weights import SHIPPED, read_model, write_model


def test_shipped_weights_are_small_and_match_their_cards():
    assert sum(path.stat().st_size for path in SHIPPED.values()) < 25e6
    for name, path in SHIPPED.items():
        assert read_model(name).sha256 in Path(f"{path}.card.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("manifest", "graphs", "cause"),
    [
        ({"format_version": 99}, {}, "newer unrice"),
        ({"architecture": "other"}, {}, "unknown kind"),
        ({}, dict.fromkeys(["denoiser", "denoiser-int8"], b"not a graph"), "damaged"),
    ],
)
def test_an_unusable_model_file_is_refused(tmp_path, noisy, manifest, graphs, cause):
    shipped = read_model("unet")
    write_model(tmp_path / "m.unrice", shipped.manifest | manifest, shipped.graphs | graphs)
    with pytest.raises(InputError, match=cause):
        denoise(noisy, method=tmp_path / "m.unrice")
