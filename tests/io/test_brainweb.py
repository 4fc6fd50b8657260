import gzip

import numpy as np
import pytest
from phantoms import head, read_nifti, rician

import unrice
from unrice.io import survey


@pytest.mark.parametrize(
    ("name", "pack"),
    [("t1.rawb", bytes), ("t1.rawb.gz", gzip.compress), ("T1.RAWB.GZ", gzip.compress)],
)
@pytest.mark.parametrize(("slices", "thickness"), [(181, 1), (36, 5), (26, 7)])
def test_x_runs_fastest_and_the_size_gives_the_grid(tmp_path, name, pack, slices, thickness):
    content = bytearray(181 * 217 * slices)
    content[3 + 181 * (5 + 217 * 7)] = 200
    (tmp_path / name).write_bytes(pack(content))

    volume = unrice.load(tmp_path / name)

    assert volume.shape == (181, 217, slices)
    assert volume.data[3, 5, 7] == volume.data.sum() == 200
    assert (volume.affine @ [3, 5, 7, 1]).tolist() == [-87, -121, -72 + 7 * thickness, 1]
    assert [scan.name.name.lower() for scan in survey(tmp_path).scans] == ["t1.nii.gz"]


def test_a_grid_of_unknown_position_says_so(tmp_path):
    (tmp_path / "subject04_t1w_p4.rawb").write_bytes(bytes(256 * 256 * 181))
    volume = unrice.load(tmp_path / "subject04_t1w_p4.rawb")
    assert volume.shape == (256, 256, 181)
    assert "holds no position" in volume.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t1.rawb", bytes(181 * 217 * 20 - 1), "fits no BrainWeb grid"),
        ("t1.rawb", gzip.compress(bytes(181 * 217 * 20)), ".rawb.gz"),
        ("t1.rawb.gz", gzip.compress(bytes(181 * 217 * 20))[:-20], "truncated"),
    ],
    ids=["short", "misnamed", "short and compressed"],
)
def test_a_faulty_download_is_refused(refusal, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    assert cause in refusal("denoise", tmp_path / name, tmp_path / "out.nii")


def test_it_is_denoised_into_another_format(command, tmp_path):
    values = np.zeros((181, 217, 20), np.uint8)
    values[:40, :44] = rician(head((40, 44, 20))).round()
    (tmp_path / "t1.rawb").write_bytes(values.tobytes("F"))

    command("denoise", tmp_path / "t1.rawb", tmp_path / "out.nii")

    denoised = read_nifti(tmp_path / "out.nii")[:40, :44]
    clean = head((40, 44, 20))
    assert np.std(denoised - clean) < 0.7 * np.std(values[:40, :44] - clean)
