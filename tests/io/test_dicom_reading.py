import shutil

import dicom_builder as build
import nibabel as nib
import numpy as np
import pytest
from dicom_checks import assert_same_in_the_world, converted, world_gradients
from pydicom import dcmwrite, uid

import unrice

KINDS = [build.classic, build.enhanced, build.mosaic]
B_VALUES = [0, 1000, 2000]
DIRECTIONS = [(0, 0, 0), (0.48, 0.6, 0.64), (-0.8, 0.36, 0.48)]


def loaded(tmp_path, files, **options):
    return unrice.load(build.write(tmp_path / "in", files, **options))


def shuffled(files):
    for dataset, number in zip(files, np.random.default_rng(0).permutation(99), strict=False):
        dataset.InstanceNumber = int(number)
    return sorted(files, key=lambda dataset: dataset.SOPInstanceUID)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_gives_its_values_and_geometry(tmp_path, series, kind):
    volume = loaded(tmp_path, kind(series))
    np.testing.assert_array_equal(volume.data, series)
    np.testing.assert_allclose(volume.affine, build.AFFINE, atol=1e-4)
    assert volume.notes == ()


@pytest.mark.parametrize(
    "kind", [*KINDS, build.uih_grid, lambda stored: build.mosaic(stored, descending=True)]
)
def test_nifti_output_lands_where_dcm2niix_puts_it(tmp_path, stored, kind):
    source = build.write(tmp_path / "in", kind(stored[:20]))
    unrice.denoise_file(source, tmp_path / "out.nii", strength=0)
    assert_same_in_the_world(tmp_path / "out.nii", converted(source.iterdir(), tmp_path))


def test_nifti_output_has_scanner_coordinates_and_the_repetition_time(tmp_path, series):
    unrice.save(loaded(tmp_path, build.classic(series)), tmp_path / "out.nii")
    header = nib.load(tmp_path / "out.nii").header
    assert (header["qform_code"], header["sform_code"]) == (1, 1)
    assert (header.get_zooms()[3], header.get_xyzt_units()) == (2, ("mm", "sec"))


@pytest.mark.parametrize("label", ["EchoTime", "TemporalPositionIdentifier", "AcquisitionNumber"])
def test_shuffled_volumes_are_grouped_and_sorted(tmp_path, series, label):
    files = shuffled(build.classic(series, **{label: lambda volume: volume + 1}))
    np.testing.assert_array_equal(loaded(tmp_path, files).data, series)


def test_shuffled_b_values_stay_with_their_volumes(tmp_path, series):
    files = build.classic(series, DiffusionBValue=lambda volume: B_VALUES[volume])
    volume = loaded(tmp_path, shuffled(files))
    order = [B_VALUES.index(int(b)) for b in volume.gradients[".bval"].split()]
    np.testing.assert_array_equal(volume.data, series[..., order])


def test_a_label_that_changes_with_the_slice_makes_no_volumes(tmp_path, series):
    files = build.classic(series)
    for dataset in files:
        dataset.TriggerTime = dataset.AcquisitionNumber = dataset.InstanceNumber
    np.testing.assert_array_equal(loaded(tmp_path, files).data, series)


@pytest.mark.parametrize("lost", [2, 6, 9, 17])
def test_a_slice_missing_from_one_volume_is_reported(tmp_path, series, lost):
    files, expected = build.classic(series), series.copy()
    del files[lost]
    expected[:, :, lost % 6, lost // 6] = 0
    volume = loaded(tmp_path, files)
    np.testing.assert_array_equal(volume.data, expected)
    assert f"gap at {lost % 6 + 1} of 6" in volume.notes[0]


def test_a_gap_moves_no_other_slice(tmp_path, stored):
    files = build.classic(stored)
    del files[2]
    volume = loaded(tmp_path, files)
    np.testing.assert_allclose(volume.affine, build.AFFINE, atol=1e-4)
    np.testing.assert_array_equal(volume.data, stored * (np.arange(6) != 2))
    assert "missing" in volume.notes[0]


def test_a_copy_of_a_file_is_no_second_volume(tmp_path, stored):
    source = build.write_series(tmp_path / "in", stored)
    shutil.copy(source / "IM0002", source / "IM0002 (1)")
    np.testing.assert_array_equal(unrice.load(source).data, stored)


def test_mosaics_that_follow_the_head_are_one_series(tmp_path, series):
    files = build.mosaic(series)
    files[1].ImagePositionPatient[0] = round(files[1].ImagePositionPatient[0] + 0.7, 4)
    np.testing.assert_array_equal(loaded(tmp_path, files).data, series)


def enhanced_files(series, *, times, shift_mm):
    files = [build.enhanced(volume)[0] for volume in np.moveaxis(series, -1, 0)]
    for number, (dataset, time) in enumerate(zip(files, times, strict=True)):
        dataset.InstanceNumber = number + 1
        for group in dataset.PerFrameFunctionalGroupsSequence:
            group.FrameContentSequence[0].TemporalPositionIndex = time
            place = group.PlanePositionSequence[0]
            moved = place.ImagePositionPatient + number * shift_mm * build.AXES[2]
            place.ImagePositionPatient = moved.round(5).tolist()
    return files


def test_enhanced_volumes_that_follow_the_head_are_one_series(tmp_path, series):
    volume = loaded(tmp_path, enhanced_files(series, times=(1, 2, 3), shift_mm=0.2))
    np.testing.assert_array_equal(volume.data, series)


def test_interleaved_stacks_of_one_time_are_one_volume(tmp_path, series):
    volume = loaded(tmp_path, enhanced_files(series, times=(1, 1, 1), shift_mm=1))
    np.testing.assert_array_equal(volume.data, series.reshape(24, 20, 18))


@pytest.mark.parametrize(("tag", "vr"), [(0x20051413, "IS"), (0x20051429, "LO")])
def test_philips_counters_tell_apart_volumes_that_nothing_else_does(tmp_path, series, tag, vr):
    files = build.classic(series, Manufacturer="Philips")
    for number, dataset in enumerate(files):
        dataset.add_new(tag, vr, str(number // 6))
    volumes = loaded(tmp_path, shuffled(files)).data
    np.testing.assert_array_equal(volumes[..., np.argsort(-volumes.sum((0, 1, 2)))], series)


def test_a_uih_grid_is_repacked(tmp_path, stored):
    source = build.write(tmp_path / "in", build.uih_grid(stored[..., :5]))
    unrice.denoise_file(source, tmp_path / "out")
    expected = np.rint(unrice.denoise(unrice.Volume(stored[..., :5], build.AFFINE)).data)
    np.testing.assert_allclose(unrice.load(tmp_path / "out").data, expected, atol=1)


@pytest.mark.parametrize("kind", [build.mosaic, build.uih_grid])
def test_tiles_with_no_count_are_refused(tmp_path, stored, refusal, kind):
    (dataset,) = kind(stored)
    dataset.remove_private_tags()
    assert "is gone" in refusal(
        "denoise", build.write(tmp_path / "in", [dataset]), tmp_path / "out"
    )


@pytest.mark.parametrize("little", [True, False])
def test_an_old_file_with_no_preamble_is_read(tmp_path, stored, little):
    dataset = build.image(stored[..., 0].T if little else stored[..., 0].T.byteswap())
    del dataset.file_meta
    dcmwrite(tmp_path / "old", dataset, implicit_vr=little, little_endian=little)
    np.testing.assert_array_equal(unrice.load(tmp_path / "old").data, stored[..., :1])


def weigh(dataset, vendor, b_value, direction):
    def add(group, creator, *elements):
        block = dataset.private_block(group, creator, create=True)
        for element in elements:
            block.add_new(*element)

    dataset.Manufacturer, _, dataset.InPlanePhaseEncodingDirection = vendor.partition("/")
    dataset.ScanningSequence = "EP"
    if vendor == "SIEMENS":
        add(0x0019, "SIEMENS MR HEADER", (0x0C, "IS", b_value), (0x0E, "FD", list(direction)))
    elif vendor == "UIH":
        add(0x0065, "Image Private Header", (0x09, "FD", b_value), (0x37, "FD", list(direction)))
    elif vendor == "Philips":
        add(0x2001, "Philips Imaging DD 001", (0x03, "FL", b_value))
        parts = [(0xB0 + axis, "FL", part) for axis, part in enumerate(direction)]
        add(0x2005, "Philips MR Imaging DD 001", *parts)
    else:
        add(0x0043, "GEMS_PARM_01", (0x39, "IS", [b_value, 8, 0, 0]))
        add(0x0019, "GEMS_ACQU_01", *((0xBB + i, "DS", part) for i, part in enumerate(direction)))


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(
    "vendor", ["SIEMENS", "Philips", "UIH", "GE MEDICAL SYSTEMS/COL", "GE MEDICAL SYSTEMS/ROW"]
)
def test_gradients_agree_with_dcm2niix(tmp_path, series, vendor, backwards):
    files = build.classic(series)
    for number, dataset in enumerate(files):
        weigh(dataset, vendor, B_VALUES[number // 6], DIRECTIONS[number // 6])
        if backwards:
            dataset.ImagePositionPatient = build.position(5 - number % 6)
    source = build.write(tmp_path / "in", files)
    unrice.denoise_file(source, tmp_path / "out.nii", strength=0)
    theirs = world_gradients(converted(source.iterdir(), tmp_path))
    np.testing.assert_allclose(world_gradients(tmp_path / "out.nii"), theirs, atol=1)


def test_ge_shells_come_from_the_lengths_of_its_vectors(tmp_path, series):
    files = build.classic(series)
    for number, dataset in enumerate(files):
        vector = [(0, 0, 0), (0.6, 0.8, 0), (0, 0.57735, 0)][number // 6]
        weigh(dataset, "GE MEDICAL SYSTEMS/COL", 3000, vector)
    assert loaded(tmp_path, files).gradients[".bval"] == b"0 3000 1000\n"


@pytest.mark.parametrize("vendor", ["SIEMENS", "GE MEDICAL SYSTEMS/COL"])
def test_trace_images_keep_their_b_values_and_get_no_directions(tmp_path, series, vendor):
    files = build.classic(series)
    for number, dataset in enumerate(files):
        weigh(dataset, vendor, B_VALUES[number // 6], (0, 0, 0))
    volume = loaded(tmp_path, files)
    assert volume.gradients == {".bval": b"0 1000 2000\n"}
    assert "no .bvec" in volume.notes[0]


@pytest.mark.parametrize(
    ("elements", "cause"),
    [
        ({"ImageType": build.PHASE}, "phase"),
        ({"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"]}, "computed map"),
        ({"SOPClassUID": uid.CTImageStorage, "Modality": "CT"}, "CT"),
        ({"SOPClassUID": uid.SegmentationStorage, "Modality": "SEG"}, "label map"),
        ({"SOPClassUID": uid.SecondaryCaptureImageStorage}, "screenshot"),
        ({"PhotometricInterpretation": "RGB"}, "colour"),
    ],
)
def test_what_is_no_magnitude_is_refused_by_its_tags(tmp_path, stored, elements, cause):
    folder = build.write_series(tmp_path / "in", stored, **elements)
    for source in (folder, folder / "IM0001"):
        with pytest.raises(unrice.NotMagnitudeError, match=f"it is a {cause}"):
            unrice.denoise_file(source, tmp_path / "out")
