from pathlib import Path

import numpy as np
import pytest
from phantoms import head, rmse

from unrice.training.sources import find_scans, load_source, subject_of, validation_subjects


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
    scans = find_scans([data])
    assert len(validation_subjects(scans, ())) == 1
    assert validation_subjects(scans[::-1], ()) == validation_subjects(scans, ())
    assert validation_subjects([s for s in scans if s.subject == "sub-02"], ()) == set()


def test_tissue_maps_are_told_from_scans(data):
    kinds = [load_source(scan, None, None).is_tissue_map for scan in find_scans([data])]
    assert kinds == [True, False, False, False]


def test_a_scan_is_cleaned_before_it_serves_as_a_target(data):
    (scan,) = find_scans([data / "sub-02_T1w.nii.gz"])
    raw, cleaned = (load_source(scan, model, None) for model in (None, "unet"))
    truth = head(seed=2)
    scale = np.median(truth[truth > 50] / raw.data[truth > 50])
    assert rmse(scale * cleaned.data, truth) < 0.8 * rmse(scale * raw.data, truth)
    assert 0.01 < cleaned.lowest_sigma < raw.lowest_sigma
