"""What two independent programs make of DICOM files: dcm2niix and dciodvfy."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

# Required of an ORIGINAL enhanced image, and by the standard allowed in a DERIVED one too.
# Debian's dciodvfy takes them for forbidden there.
WRONGLY_RAISED = "Attribute present when condition unsatisfied"
MODULES = ("Module=<MRPulseSequence>", "Module=<BulkMotionSynchronization>")


def _run(program, *words):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    return subprocess.run([program, *words], capture_output=True, text=True, errors="replace")


def converted(files, scratch, name=""):
    """The NIfTI file that dcm2niix makes of the magnitudes, whose name is the shortest."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    (folder / "in").mkdir()
    for file in files:
        shutil.copy(file, folder / "in")
    _run("dcm2niix", "-g", "i", "-f", "scan", "-o", folder, folder / "in" / name)
    return min(folder.glob("*.nii"), key=lambda path: (len(path.name), path.name))


def assert_same_in_the_world(one, other, atol=0.0):
    """Two NIfTI files have the same values at the same places, whatever their voxel order."""
    one, other = (nib.as_closest_canonical(nib.load(path, mmap=False)) for path in (one, other))
    np.testing.assert_allclose(one.affine, other.affine, atol=2e-3)
    np.testing.assert_allclose(one.get_fdata(), other.get_fdata(), rtol=1e-4, atol=atol)


def world_gradients(path):
    """The b-value times the outer product of its direction, which has no sign."""
    axes = nib.load(path).affine[:3, :3]
    vectors = np.loadtxt(path.with_suffix(".bvec"))
    vectors[0] *= -np.sign(np.linalg.det(axes))
    world = axes / np.linalg.norm(axes, axis=0) @ vectors
    return np.einsum("n,in,jn->nij", np.loadtxt(path.with_suffix(".bval")), world, world)


def new_errors(source, derived):
    before, after = (_run("dciodvfy", path).stderr.splitlines() for path in (source, derived))
    new = {line for line in after if line.startswith("Error")} - set(before)
    return {line for line in new if not (WRONGLY_RAISED in line and line.endswith(MODULES))}
