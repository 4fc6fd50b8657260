import pytest
from phantoms import head, rician, tissue_map, write_nifti

from unrice.training import unet_recipe


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_nifti(folder / "sub-01_dseg.nii.gz", tissue_map((48, 48, 48)))
    write_nifti(folder / "sub-02_T1w.nii.gz", rician(head(seed=2), 1))
    write_nifti(folder / "sub-02_T2w.nii.gz", rician(head((48, 48), seed=2), 1))
    write_nifti(folder / "sub-03_T1w.nii.gz", rician(head((24, 32, 32), seed=3), 1))
    write_nifti(folder / "sub-03_part-phase_T1w.nii.gz", rician(head()) - 50)
    write_nifti(folder / "sub-03_mask.nii.gz", tissue_map().clip(max=1))
    return folder


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(unet_recipe, "VOLUMES", {(16, 16, 16): 0.6, (4, 32, 32): 0.4})
    monkeypatch.setattr(unet_recipe, "SLICES", {(1, 32, 32): 1.0})
    monkeypatch.setattr(unet_recipe, "PART_PIXELS", 4096)
    monkeypatch.setattr(unet_recipe, "CALIBRATION_PATCHES", 3)
    monkeypatch.setattr(unet_recipe, "PART_VOXELS", 4096)
    monkeypatch.setattr(unet_recipe, "WARM_UP_STEPS", 5)
