"""Each example runs as its docstring says, in a process that may not reach the network."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from network_watch import WATCHED
from phantoms import head, read_nifti, rician, write_nifti

import unrice

EXAMPLES = Path(__file__).parents[1] / "examples"
THICK = np.array([[0, 0, 1, -9], [-3, 0, 0, 4], [0, 1, 0, 7], [0, 0, 0, 1.0]])
RUN = f"""{WATCHED}
import runpy
del sys.argv[0]
globals().update(runpy.run_path(sys.argv[0], run_name="__main__"))
"""


@pytest.fixture
def run_example(tmp_path):
    """Run an example and then more code, and return its output and what unrice itself gives."""

    def run(name, data, then=""):
        source = write_nifti(tmp_path / "in.nii.gz", data, THICK)
        words = [sys.executable, "-c", RUN + then, EXAMPLES / name, "in.nii.gz", "out.nii.gz"]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert "NETWORK" not in done.stdout
        return nib.load(tmp_path / "out.nii.gz"), unrice.denoise(unrice.load(source)).data

    return run


@pytest.fixture(scope="module")
def stored():
    """Whole numbers, as scanners store them, whose thick axis is not the shortest."""
    return rician(head((28, 24, 20))).round().astype(np.int16)


def test_nilearn_goes_on_from_the_denoised_image(run_example, stored, tmp_path):
    out, expected = run_example("with_nilearn.py", stored, "nib.save(denoised, 'step.nii')")
    np.testing.assert_array_equal(read_nifti(tmp_path / "step.nii"), expected)
    assert out.header.get_zooms() == (2, 2, 2)
    mass = out.get_fdata().sum() * 8
    assert mass == pytest.approx(expected.sum() * 3, rel=0.05)


@pytest.mark.skipif(not find_spec("ants"), reason="ANTsPy has no wheel for this Python")
def test_antspy_keeps_the_geometry(run_example, stored, tmp_path):
    out, expected = run_example("with_antspy.py", stored, "ants.image_write(denoised, 'step.nii')")
    np.testing.assert_array_equal(read_nifti(tmp_path / "step.nii"), expected)
    np.testing.assert_allclose(out.affine, THICK, atol=1e-5)
    assert np.corrcoef(out.get_fdata().flat, expected.flat)[0, 1] > 0.9


def test_torchio_denoises_each_channel_and_no_label_map(run_example, stored):
    labels = """
labelled = tio.Subject(scan=tio.ScalarImage(source), labels=tio.LabelMap(source))
assert torch.equal(Denoise()(labelled).labels.data, labelled.labels.data)
"""
    out, expected = run_example("with_torchio.py", np.stack([stored, 2 * stored[::-1]], -1), labels)
    standardised = (expected - expected.mean()) / expected.std()
    np.testing.assert_allclose(out.get_fdata().squeeze(), standardised, atol=1e-3)
    np.testing.assert_allclose(out.affine, THICK, atol=1e-5)
