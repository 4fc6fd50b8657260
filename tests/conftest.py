import pytest
from hypothesis import settings
from phantoms import head, rician, write_nifti

import unrice
from unrice.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=15)
settings.load_profile("seeded")


def frozen(array):
    array.flags.writeable = False
    return array


@pytest.fixture(scope="session")
def clean():
    return frozen(head())


@pytest.fixture(scope="session")
def noisy(clean):
    """With a sigma of 6."""
    return frozen(rician(clean))


@pytest.fixture(scope="session")
def denoised(noisy):
    return frozen(unrice.denoise(noisy))


@pytest.fixture
def scan(tmp_path, noisy):
    return write_nifti(tmp_path / "scan.nii.gz", noisy)


@pytest.fixture
def command(capsys):
    """Run a command that must succeed, and return what it printed."""

    def run(*words):
        code = main([str(word) for word in words])
        printed = capsys.readouterr()
        assert code == 0, printed.err
        return printed

    return run


@pytest.fixture
def refusal(capsys, tmp_path):
    """Run a command that must fail in one line and change no file, and return that line."""

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def run(*words):
        before = contents()
        try:
            code = main([str(word) for word in words])
        except SystemExit as stop:
            code = stop.code
        (line,) = capsys.readouterr().err.splitlines()
        assert code != 0
        assert contents() == before
        return line

    return run
