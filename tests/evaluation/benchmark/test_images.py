import nibabel as nib
import numpy as np
import pytest
from phantoms import head, write_nifti

from unrice import InputError, Volume
from unrice.evaluation.benchmark import DataSet, Experiment
from unrice.evaluation.benchmark.images import rotated, spread
from unrice.evaluation.benchmark.plan import make_plan
from unrice.noise import reference_intensity


def group(*paths, **options):
    experiment = Experiment(data_sets=[DataSet(name="set", paths=paths, **options)])
    return make_plan(experiment, [object()]).groups[0]


@pytest.mark.parametrize("size", [0, 1, 2, 7, 8, 100])
def test_spreading_takes_each_once(size):
    assert sorted(spread(range(size))) == list(range(size))


def test_every_beginning_is_evenly_spread():
    for count in range(1, 100):
        gaps = np.diff([0, *sorted(spread(range(1000))[:count]), 1000])
        assert gaps.max() <= 2.1 * 1000 / (count + 1)


@pytest.mark.parametrize("axis", ["2", "axial"])
def test_the_range_counts_the_files_own_slices(tmp_path, clean, axis):
    path = write_nifti(tmp_path / "flipped.nii", clean, np.diag([1, 1, -1, 1]))
    images = group(path, axis=axis, span=(10, 14), count=None).images
    assert sorted(image.number for image in images) == [10, 11, 12, 13]
    assert all(np.array_equal(image.clean().data, clean[:, :, image.number]) for image in images)


def test_the_files_voxel_order_changes_nothing(tmp_path, clean):
    first = write_nifti(tmp_path / "first.nii", clean, np.diag([1, 1, 2, 1]))
    nib.save(nib.load(first).as_reoriented([[2, -1], [1, 1], [0, -1]]), tmp_path / "second.nii")
    keys = [[each.key for each in group(path).images] for path in (first, tmp_path / "second.nii")]
    assert keys[0] == keys[1]


@pytest.mark.parametrize(
    ("name", "peak"),
    [
        ("IXI002-Guys-0828-T1.nii.gz", reference_intensity),
        ("t1_icbm_normal_1mm_pn0_rf0.nii", np.max),
        ("brainweb-ms_t2.nii", np.max),
    ],
)
def test_the_reference_is_the_maximum_for_brainweb_only(tmp_path, clean, name, peak):
    values = clean.copy()
    values[20, 20, 20] = 300
    assert {i.peak for i in group(write_nifti(tmp_path / name, values)).images} == {peak(values)}


def test_each_of_a_stack_of_unrelated_slices_has_its_own_reference(tmp_path):
    stack = head((32, 32, 3)) * np.float32([1, 10, 100])
    path = write_nifti(tmp_path / "subjects_pd-slices.nii", stack)
    peaks = {image.number: image.peak for image in group(path).images}
    assert peaks == {n: reference_intensity(stack[:, :, n]) for n in range(3)}
    with pytest.raises(InputError, match="unrelated"):
        group(path, volumes=True)


def test_brainweb_defaults_to_the_slab_that_no_network_saw(tmp_path):
    values = np.zeros((181, 217, 36), np.uint8)
    values[50:80, 50:80] = np.arange(100, 136)
    (path := tmp_path / "t2_ai_msles2_5mm_pn0_rf0.rawb").write_bytes(values.tobytes("F"))
    assert sorted(image.number for image in group(path).images) == list(range(14, 22))
    assert not group(path).reaches_training_data
    assert group(path, span=(13, 22), count=None).reaches_training_data


def test_rotations_are_all_taken_or_taken_in_turn(phantom):
    angles = (0, 30, 60, 90, 180)
    every = group(phantom, count=5, rotations=angles).images
    in_turn = group(phantom, count=5, rotations=angles, rotations_per_slice=1).images
    assert len({(image.number, image.rotation) for image in every}) == 25
    assert in_turn == every[:5]
    assert tuple(image.rotation for image in in_turn) == angles


def test_rotation_is_in_millimetres_and_one_way_round():
    x, y = np.meshgrid(np.arange(-40, 41), 2 * np.arange(-20, 21), indexing="ij")

    def spot(degrees):
        across, up = 20 * np.cos(np.radians(degrees)), 20 * np.sin(np.radians(degrees))
        return np.exp(-((x - across) ** 2 + (y - up) ** 2) / 50)

    image = Volume(spot(0), np.diag([1, 2, 1, 1]))
    assert np.allclose(rotated(image, 60, 3).data, spot(60), atol=0.01)
    quarter = rotated(image, 90, 3)
    assert quarter.voxel_mm[:2] == (2, 1)
    assert quarter.data[20, 60] == 1


def test_noise_comes_after_the_rotation_and_is_each_cases_own(phantom):
    first, second = group(phantom, count=1, rotations=(30, 60)).images

    def air(image, level=10, seed=0):
        clean = image.clean()
        noisy = image.noisy(clean, level, seed).data
        return noisy[:, :2].ravel() / (level / 100 * image.peak), noisy[clean.data == 0]

    edge, empty = air(first)
    assert np.sqrt(np.mean(empty**2) / 2) == pytest.approx(0.1 * first.peak, rel=0.1)
    assert np.array_equal(edge, air(first)[0])
    for other, _ in (air(second), air(first, level=20), air(first, seed=1)):
        assert abs(np.corrcoef(edge, other)[0, 1]) < 0.4


def test_a_folder_as_downloaded(tmp_path, clean):
    (folder := tmp_path / "IXI-T1" / "more").mkdir(parents=True)
    write_nifti(folder / "IXI002-Guys-0828-T1.nii.gz", clean)
    write_nifti(folder / "IXI002-copy.nii.gz", clean)
    write_nifti(folder.parent / "IXI016-Guys-0697-T1.nii.gz", head(seed=1))
    write_nifti(folder / "phantom_1.0mm_normal_crisp.nii.gz", clean.round())
    (folder / "IXI017-Guys-0698-T1.nii.gz").write_bytes(b"cut short")

    found = group(folder.parent, count=2)

    assert [image.source.name[:4] for image in found.images] in (
        ["IXI0", "more"] * 2,
        ["more", "IXI0"] * 2,
    )
    assert "tissue map" in found.notes[0]
    assert "counted once" in found.notes[1]
    assert "IXI017" in found.faults[0]


def test_a_scan_that_changes_during_the_run_is_noticed(phantom, clean):
    (image,) = group(phantom, count=1).images
    group(write_nifti(phantom, 2 * clean))
    with pytest.raises(InputError, match="changed during the run"):
        image.clean()


@pytest.mark.parametrize("axis", [0, 2])
def test_a_stack_of_more_subjects_than_rows_is_not_cut_across_them(tmp_path, clean, axis):
    subjects = clean[20, :, :, None] * np.random.default_rng(0).uniform(1, 10, 70)
    stack = np.moveaxis(subjects, 2, axis).astype(np.float32)
    for image in group(write_nifti(tmp_path / "many-slices.nii", stack)).images:
        assert np.array_equal(image.clean().data, stack.take(image.number, axis))


def test_an_example_level_must_be_a_number():
    with pytest.raises(InputError, match="example-level"):
        Experiment(data_sets=[], example_level=np.nan)
