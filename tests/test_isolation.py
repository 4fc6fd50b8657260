"""What a fresh process must never do: reach for the network, or import what it does not need."""

import os
import subprocess
import sys

import pytest
from network_watch import WATCHED

QUIETING = {"CI", "TF_BUILD", "JENKINS_URL", "OPENVINO_TELEMETRY_OPTOUT"}


def python(code, folder):
    """Run as on a new user's desktop, where nothing has opted out of telemetry."""
    environment = {name: value for name, value in os.environ.items() if name not in QUIETING}
    environment |= {"HOME": str(folder), "LOCALAPPDATA": str(folder)}
    words = [sys.executable, "-c", code]
    return subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    "words", ["denoise scan.nii.gz out.nii", "demo", "train scan.nii.gz --out m.unrice --steps 1"]
)
def test_no_connection_is_attempted(scan, tmp_path, words):
    done = python(
        f"{WATCHED}from unrice.cli import main; sys.exit(main({words.split()}))", tmp_path
    )
    assert done.returncode == 0, done.stderr
    assert "NETWORK" not in done.stdout
    assert not (tmp_path / "intel").exists()  # where OpenVINO keeps the identifier that it sends


def test_the_watch_would_notice(tmp_path):
    code = f"{WATCHED}import socket; socket.getaddrinfo('localhost', None)"
    assert "NETWORK" in python(code, tmp_path).stdout


def test_denoising_needs_no_torch_and_training_names_its_extra(scan, tmp_path):
    code = """
import sys
sys.modules["torch"] = sys.modules["onnx"] = None
from unrice.cli import main
assert main(["denoise", "scan.nii.gz", "out.nii"]) == 0
main(["train", ".", "--out", "m.unrice"])
"""
    assert "'train' extra" in python(code, tmp_path).stderr


def test_the_command_starts_without_heavy_imports(tmp_path):
    code = "import sys, unrice.cli; print({'numpy', 'rich', 'openvino'} & set(sys.modules))"
    assert python(code, tmp_path).stdout == "set()\n"
