import json
import os
import subprocess
from importlib.resources import files

import pytest
from deno import find_deno_bin
from phantoms import read_nifti

import unrice
from unrice.batch import denoise_study, plan_study

pytestmark = pytest.mark.usefixtures("in_process")

DESCRIPTION = {"dataset_description.json": {"Name": "Phantoms", "BIDSVersion": "1.10.0"}}
SCANNER = {"MagneticFieldStrength": 3, "MRAcquisitionType": "3D", "EchoTime": 0.01}
ASL = {
    "ArterialSpinLabelingType": "PCASL",
    "PostLabelingDelay": 2,
    "LabelingDuration": 1.8,
    "BackgroundSuppression": False,
    "M0Type": "Separate",
    "TotalAcquiredPairs": 1,
    "RepetitionTimePreparation": 4,
}
DATASET = DESCRIPTION | {
    "T1w.json": {"Manufacturer": "top", "FlipAngle": 9, "EchoTime": 0.001},
    "acq-other_T1w.json": {"Manufacturer": "not for these scans"},
    "task-rest_bold.json": {"TaskName": "rest", "RepetitionTime": 1},
    "dwi.bval": "0 1000\n",
    "dwi.bvec": "0 1\n0 0\n0 0\n",
    "sub-01/sub-01_T1w.JSON": {"FlipAngle": 10, "EchoTime": 0.002},
    "sub-01/ses-a/anat/sub-01_ses-a_T1w.json": {"EchoTime": 0.003},
    "sub-01/ses-a/anat/sub-01_ses-a_T1w.nii.gz": 6,
    "sub-01/ses-a/anat/sub-01_ses-a_part-mag_T2starw.nii": 6,
    "sub-01/ses-a/anat/sub-01_ses-a_part-phase_T2starw.nii": 6,
    "sub-01/ses-a/anat/sub-01_ses-a_T1map.nii.gz": 6,
    "sub-01/ses-a/fmap/sub-01_ses-a_magnitude1.nii.gz": 6,
    "sub-01/ses-a/dwi/sub-01_ses-a_dwi.nii.gz": 6,
    "sub-01/ses-a/dwi/sub-01_ses-a_dwi.bvec": "0 0\n0 1\n0 0\n",
    "sub-02/ses-a/anat/sub-02_ses-a_T1w.nii.gz": 6,
    "sub-02/ses-a/func/sub-02_ses-a_task-rest_bold.nii.gz": 6,
    "sub-02/ses-a/perf/sub-02_ses-a_asl.nii.gz": 6,
    "sub-02/ses-a/perf/sub-02_ses-a_asl.json": SCANNER | ASL,
    "sub-02/ses-a/perf/sub-02_ses-a_aslcontext.tsv": "volume_type\ncontrol\nlabel\n",
    "sub-02/ses-a/perf/sub-02_ses-a_m0scan.nii.gz": 6,
    "sub-02/ses-a/perf/sub-02_ses-a_m0scan.json": SCANNER
    | {"IntendedFor": "ses-a/perf/sub-02_ses-a_asl.nii.gz", "RepetitionTimePreparation": 4},
    "sourcedata/sub-01/anat/sub-01_T1w.nii.gz": 6,
}
EVERYTHING = ("--datatype", "anat", "dwi", "func", "perf")
T1W = "sub-01/ses-a/anat/sub-01_ses-a_desc-denoised_T1w"


@pytest.fixture
def raw(tmp_path, lay_out):
    return lay_out(tmp_path / "raw", DATASET)


@pytest.fixture
def out(raw):
    return raw / "derivatives" / "unrice"


def read_json(path):
    return json.loads(path.read_text())


def validator_errors(folder):
    """Run as its own command does, but with no leave to use the network."""
    bundle = files("bids_validator_deno") / "bids-validator.js"
    permissions = ["--no-prompt", "--allow-read", "--allow-env", "--allow-run=git", "--deny-net"]
    done = subprocess.run(
        [find_deno_bin(), "run", *permissions, bundle, folder, "--format", "json"],
        env=os.environ | {"DENO_NO_UPDATE_CHECK": "1"},
        capture_output=True,
    )
    assert done.stdout, done.stderr
    issues = json.loads(done.stdout)["issues"]["issues"]
    errors = [issue for issue in issues if issue["severity"] == "error"]
    assert bool(errors) == bool(done.returncode)
    return errors


def test_the_derivative_is_valid(raw, out, command):
    for path in raw.rglob("*_bold.nii.gz"):
        volume = unrice.load(path)
        volume.header.set_xyzt_units("mm", "sec")
        unrice.save(volume, path, force=True)
    command("batch", raw, out, *EVERYTHING, "--reports")
    assert len(list(out.glob("sub-*/*/*/*_desc-denoised_*.nii*"))) == 7
    assert validator_errors(out) == []

    (out / f"{T1W}.json").unlink()
    assert validator_errors(out)  # so the validator does look at these files


def test_anatomical_scans_are_the_default_and_the_rest_is_listed(raw, out, command):
    printed = command("batch", raw, out).out
    assert {path.name for path in out.rglob("*.nii*")} == {
        "sub-01_ses-a_desc-denoised_T1w.nii.gz",
        "sub-01_ses-a_part-mag_desc-denoised_T2starw.nii",
        "sub-02_ses-a_desc-denoised_T1w.nii.gz",
    }
    assert "part-phase_T2starw.nii: it is a phase image" in printed
    assert "T1map.nii.gz: it is a quantitative map" in printed
    assert "magnitude1.nii.gz: it belongs to a field map" in printed
    assert "3 denoised, 3 passed over, 4 not selected" in printed
    source = read_nifti(raw / "sub-01/ses-a/anat/sub-01_ses-a_T1w.nii.gz")
    assert (read_nifti(out / f"{T1W}.nii.gz") == unrice.denoise(source)).all()


def test_a_sidecar_has_inherited_metadata_sources_and_provenance(raw, out):
    (outcome, *_) = denoise_study(raw, out, participants=["01"]).outcomes
    sidecar = read_json(out / f"{T1W}.json")
    inherited = [sidecar[key] for key in ("Manufacturer", "FlipAngle", "EchoTime")]
    assert inherited == ["top", 10, 0.003]
    assert sidecar["Sources"] == ["bids:raw:sub-01/ses-a/anat/sub-01_ses-a_T1w.nii.gz"]
    assert sidecar["Denoising"]["WeightsSHA256"] == outcome.record.weights
    assert sidecar["Denoising"]["Sigma"] == outcome.record.sigma
    description = read_json(out / "dataset_description.json")
    assert description["DatasetLinks"] == {"raw": "../.."}
    assert description["GeneratedBy"][0]["Version"] == unrice.__version__


def test_each_scan_gets_the_nearest_gradient_tables(raw, out):
    denoise_study(raw, out, datatypes=["dwi"])
    stem = out / "sub-01/ses-a/dwi/sub-01_ses-a_desc-denoised_dwi"
    assert stem.with_suffix(".bval").read_text() == "0 1000\n"
    assert stem.with_suffix(".bvec").read_text() == "0 0\n0 1\n0 0\n"


def test_links_in_a_sidecar_lead_to_the_source_dataset(raw, out):
    denoise_study(raw, out, datatypes=["perf"])
    sidecar = read_json(out / "sub-02/ses-a/perf/sub-02_ses-a_desc-denoised_m0scan.json")
    assert sidecar["IntendedFor"] == "bids:raw:sub-02/ses-a/perf/sub-02_ses-a_asl.nii.gz"


@pytest.mark.parametrize("words", ["--participant-label sub-02", "--participant_label 02"])
def test_the_bids_app_call(raw, out, command, words):
    command("batch", raw, out, "participant", *words.split())
    assert [path.name for path in out.glob("sub-*")] == ["sub-02"]


def test_runs_on_one_participant_each_add_up_to_one_summary(raw, out):
    denoise_study(raw, out, participants=["01"])
    study = denoise_study(raw, out, participants=["02"])
    assert len(study.outcomes) == 1
    assert study.table.read_text().count("\tdenoised\t") == 3


def test_a_changed_or_new_sidecar_redoes_the_scans_that_inherit_it(raw, out, lay_out):
    def redone():
        outcomes = denoise_study(raw, out).outcomes
        return [o.scan[:6] for o in outcomes if o.status == "denoised" and not o.earlier]

    redone()
    lay_out(raw, {"T1w.json": {"Manufacturer": "corrected"}})
    assert redone() == ["sub-01", "sub-02"]
    assert read_json(out / f"{T1W}.json")["Manufacturer"] == "corrected"
    lay_out(raw, {"sub-02/sub-02_T1w.json": {}})
    assert redone() == ["sub-02"]


def test_bad_sidecars_and_missing_content_fail_their_own_scans(tmp_path, lay_out):
    scans = {f"sub-{n}/anat/sub-{n}_T1w.nii": 6 for n in range(4)}
    sidecars = ["{", "[]", '\ufeff{"FlipAngle": 8}', {"Units": "rad"}]
    sidecars = {name.replace(".nii", ".json"): s for name, s in zip(scans, sidecars, strict=True)}
    raw = lay_out(tmp_path / "raw", DESCRIPTION | scans | sidecars)
    (raw / "sub-3/anat/sub-3_T2w.nii.gz").symlink_to("not-fetched")
    os.mkfifo(raw / "sub-3/anat/sub-3_UNIT1.nii")
    outcomes = denoise_study(raw, tmp_path / "out").outcomes
    statuses = ["failed", "failed", "denoised", "passed over", "failed", "failed"]
    assert [outcome.status for outcome in outcomes] == statuses
    assert outcomes[0].cause.startswith("sub-0/anat/sub-0_T1w.json is not valid JSON")
    assert "links to a missing file" in outcomes[4].cause


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sub-1_desc-preproc_T1w.nii.gz", "sub-1_desc-preprocDenoised_T1w.nii.gz"),
        ("sub-1_inv-1_MP2RAGE.NII", "sub-1_inv-1_desc-denoised_MP2RAGE.nii"),
        ("sub-1_UNIT1.nii", "sub-1_desc-denoised_UNIT1.nii"),
        ("sub-1_desc-denoised_T1w.nii", "denoised already"),
        ("sub-1_MTsat.nii", "quantitative map"),
        ("sub-1_defacemask.nii", "mask"),
        ("sub-1_T1w_old.nii", "suffix old"),
        ("sub-1_FLAIR.nii", "twin"),
    ],
)
def test_what_a_name_leads_to(tmp_path, lay_out, name, expected):
    scans = {f"sub-1/anat/{name}": "", "sub-1/anat/sub-1_FLAIR.nii.gz": ""}
    plan = plan_study(lay_out(tmp_path / "raw", DESCRIPTION | scans), tmp_path / "out")
    (outcome,) = (outcome for outcome in plan.preview() if outcome.scan.endswith(name))
    assert expected in (outcome.output or outcome.cause)


def test_no_private_path_is_written(raw, tmp_path, lay_out):
    lay_out(raw, {"sub-02/ses-a/anat/sub-02_ses-a_T2w.nii.gz": "damaged"})
    raw = raw.rename(lay_out(tmp_path / "secret-place", {"x": ""}) / "raw")
    out = tmp_path / "shared"
    assert denoise_study(raw, out, reports=True).failed
    for path in filter(os.path.isfile, out.rglob("*")):
        assert b"secret-place" not in path.read_bytes(), path
        assert str(tmp_path).encode() not in path.read_bytes(), path


def test_what_the_user_adds_to_the_description_is_kept(raw, out, lay_out):
    denoise_study(raw, out, participants=["02"])
    edited = read_json(out / "dataset_description.json") | {"License": "CC0"}
    lay_out(out, {"dataset_description.json": edited, "README": "mine"})
    denoise_study(raw, out, participants=["02"], force=True)
    assert read_json(out / "dataset_description.json") == edited
    assert (out / "README").read_text() == "mine"


def test_refusals(raw, out, tmp_path, lay_out, refusal):
    other = lay_out(tmp_path / "other", DESCRIPTION)
    assert "a dataset that unrice did not write" in refusal("batch", raw, other)
    assert "among the raw scans" in refusal("batch", raw, raw / "sub-01" / "clean")
    assert "no participant sub-3" in refusal("batch", raw, out, "--participant-label", "01", "3")
    assert "not fmap" in refusal("batch", raw, out, "--datatype", "fmap")
    assert "no scan" in refusal("batch", raw, out, "--datatype=dwi", "--participant-label=02")
    assert "BIDS dataset" in refusal("batch", raw / "sub-01", out, "--datatype", "dwi")


def test_names_that_lead_to_one_output_do_not_replace_each_other(tmp_path, lay_out):
    names = ["sub-1_acq-a_desc-x_T1w.nii", "sub-1_desc-x_acq-a_T1w.nii.gz"]
    raw = lay_out(tmp_path / "raw", DESCRIPTION | {f"sub-1/anat/{name}": 6 for name in names})
    for _ in range(2):
        (failure,) = denoise_study(raw, tmp_path / "out", force=True).failed
        assert failure.scan.endswith(names[1])
        assert names[0] in failure.cause


def test_no_image_of_a_participant_goes_unmentioned(tmp_path, lay_out):
    expected = {
        "sub-1/ses-1.5T/anat/sub-1_ses-1.5T_T1w.nii": "to do",
        "sub-1/T1/sub-1_T1w.nii": "passed over",
        "sub-1/visit1/anat/sub-1_T1w.nii": "passed over",
        "sub-1/ses-2/anat/old/sub-1_ses-2_T1w.nii": "passed over",
        "sub-1/sub-1_T1w.nii": "passed over",
    }
    raw = lay_out(tmp_path / "raw", DESCRIPTION | dict.fromkeys([*expected, "sub-1.html"], ""))
    (raw / "sub-1/round").symlink_to(".")
    outcomes = plan_study(raw, tmp_path / "out").preview()
    assert {outcome.scan: outcome.status for outcome in outcomes} == expected


def test_an_existing_bidsignore_is_added_to(raw, out, lay_out):
    lay_out(out, {".bidsignore": "logs"})
    for _ in range(2):
        denoise_study(raw, out, participants=["02"])
    first, *added = (out / ".bidsignore").read_text().splitlines()
    assert (first, added.count("unrice_summary.*")) == ("logs", 1)
