from pathlib import Path

import numpy as np
import pytest
from phantoms import SHARED_DATA, head, needs_shared_data, rmse, write_nifti

from unrice.training.sources import load_source
from unrice.training.subjects import find_scans, subject_of, validation_subjects


@pytest.mark.parametrize(
    ("name", "subject"),
    [
        ("site-a/sub-07/ses-2/anat/sub-07_ses-2_T1w.nii.gz", "sub-07"),
        ("patient3/t1.nii", "patient3"),
        ("ms-01_t2.nii.gz", "ms-01"),
        ("fetus.NII.GZ", "fetus"),
    ],
)
def test_subjects_are_read_from_names(name, subject):
    assert subject_of(Path(name)) == subject


def test_validation_holds_out_whole_subjects_but_never_the_only_one(data):
    subjects = [scan.subject for scan in find_scans([data])]
    assert len(validation_subjects(subjects, ())) == 1
    assert validation_subjects(subjects[::-1], ()) == validation_subjects(subjects, ())
    assert validation_subjects(["sub-02", "sub-02"], ()) == set()


@pytest.mark.parametrize("people", [("ann", "bob"), ("sub-01", "sub-02")])
def test_a_folder_for_each_subject_keeps_their_scans_together(tmp_path, people):
    for person in people:
        (tmp_path / person / "anat").mkdir(parents=True)
        for name in ("t1.nii", "t2.nii"):
            write_nifti(tmp_path / person / "anat" / name, head((16, 16)))
    scans = find_scans([tmp_path / person for person in people])
    assert [scan.subject for scan in scans] == sorted(2 * people)


@needs_shared_data
def test_a_dicom_series_is_a_scan():
    (scan,) = find_scans([SHARED_DATA / "formats" / "dicom-mosaic-siemens"])
    assert load_source(scan, None, None).data.shape == (35, 64, 64)


def test_tissue_maps_are_told_from_scans(data):
    kinds = [load_source(scan, None, None).is_tissue_map for scan in find_scans([data])[:4]]
    assert kinds == [True, False, False, False]


def test_a_scan_is_cleaned_before_it_serves_as_a_target(data):
    (scan,) = find_scans([data / "sub-02_T1w.nii.gz"])
    raw, cleaned = (load_source(scan, model, None) for model in (None, "unet"))
    truth = head(seed=2)
    scale = np.median(truth[truth > 50] / raw.data[truth > 50])
    assert rmse(scale * cleaned.data, truth) < 0.8 * rmse(scale * raw.data, truth)
    assert 0.01 < cleaned.lowest_sigma < raw.lowest_sigma
