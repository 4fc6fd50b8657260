import nibabel as nib
import numpy as np
import pytest
from phantoms import read_nifti, write_nifti

import unrice
from unrice.evaluation.label_maps import segment_file
from unrice.evaluation.segmentation import segment

AFFINE = np.array([[0, 0, -4, 9], [1, 0.1, 0, -7], [0, 1, 0, 5], [0, 0, 0, 1]])


@pytest.fixture
def slab(clean):
    return clean[8:32, 8:36, 22:26]


@pytest.fixture
def source(tmp_path, slab):
    return write_nifti(tmp_path / "slab.nii", slab, AFFINE)


def test_labels_are_integers_on_the_same_grid(command, source, slab, tmp_path):
    printed = command("segment", source, tmp_path / "labels.nii.gz", "--seed", 3).out
    image, labels = nib.load(tmp_path / "labels.nii.gz"), read_nifti(tmp_path / "labels.nii.gz")
    assert (labels.dtype, image.header.get_intent()[0]) == (np.int32, "label")
    assert np.array_equal(image.affine, nib.load(source).affine)
    used = 0
    for index in range(4):
        assert np.array_equal(labels[..., index] - used, segment(slab[..., index], seed=3))
        used = labels[..., index].max()
    assert f"{used:,} regions" in printed


@pytest.mark.parametrize(
    ("words", "axis", "chosen"),
    [
        ("--slices 2", 2, [2]),
        ("--slices 3,:2", 2, [0, 1, 3]),
        ("--axis 0 --slices ::10", 0, [0, 10, 20]),
    ],
)
def test_slices_can_be_picked(command, source, tmp_path, words, axis, chosen):
    command("segment", source, tmp_path / "labels.nii", *words.split())
    labels = np.moveaxis(read_nifti(tmp_path / "labels.nii"), axis, 0)
    assert np.flatnonzero(labels.any(axis=(1, 2))).tolist() == chosen
    assert labels[chosen].all()


@pytest.mark.parametrize("suffix", [".nii", ".mgz", ".nrrd", ".mha", ".tif", ".npy"])
def test_each_format_holds_integers(source, slab, tmp_path, suffix):
    target = tmp_path / f"labels{suffix}"
    segment_file(source, target, slices=[1])
    labels = unrice.load(target)
    assert np.array_equal(labels.data[..., 1], segment(slab[..., 1]))
    if suffix != ".nii":
        assert unrice.io.open_scan(target).stored_type == np.int32
    if suffix not in (".tif", ".npy"):
        assert np.allclose(labels.affine, AFFINE, atol=1e-4)


@pytest.mark.parametrize("shape", [(24, 28), (24, 28, 1, 2)])
def test_a_slice_and_a_series_keep_their_shape(slab, tmp_path, shape):
    image = slab[..., :2].reshape(shape) if len(shape) == 4 else slab[..., 1]
    segment_file(write_nifti(tmp_path / "in.nii", image), tmp_path / "out.nii")
    labels = read_nifti(tmp_path / "out.nii")
    assert labels.shape == shape
    assert np.array_equal(labels.reshape(24, 28, -1)[..., -1], segment(slab[..., 1]))


def test_a_slab_of_thin_slices_is_cut_along_its_own_axis(slab, tmp_path):
    source = write_nifti(tmp_path / "thin.nii", slab, np.diag([1, 1, 0.6, 1]))
    segment_file(source, tmp_path / "labels.nii", slices=[1])
    assert read_nifti(tmp_path / "labels.nii")[..., 1].all()


def test_its_output_can_be_compared(command, source, tmp_path):
    for name in ("a.nii", "b.nii"):
        command("segment", source, tmp_path / name, "--slices", 1)
    assert (tmp_path / "a.nii").read_bytes() == (tmp_path / "b.nii").read_bytes()
    printed = command("compare", tmp_path / "a.nii", tmp_path / "b.nii", "--labels")
    assert printed.out == "mIoU 1.0000, BF score 1.0000\n"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("out.nii --slices 4", "slices are 0 to 3"),
        ("out.nii --slices 7:9", "slices are 0 to 3"),
        ("out.nii --slices 1-2", "write slices as"),
        ("out.nii --seed -1", "seed must be"),
        ("out.nii --alpha nan", "alpha must be"),
        ("out.png", "labels are written as"),
        ("slab.nii --force", "never overwritten"),
    ],
)
def test_bad_requests_are_refused(refusal, source, tmp_path, words, cause):
    name, *options = words.split()
    assert cause in refusal("segment", source, tmp_path / name, *options)
