import csv
from dataclasses import dataclass, field

import pytest
from phantoms import write_nifti
from scipy import ndimage

from unrice.evaluation.benchmark import DataSet, Experiment, charts, run


@dataclass(eq=False)
class Blur:
    """A cheap contender that remembers its inputs. `before` may raise, given the call's number."""

    name: str
    width: float = 0.8
    before: object = None
    in_place: bool = False
    inputs: list = field(default_factory=list)

    @property
    def identity(self):
        return f"blur {self.width}"

    def __call__(self, volume):
        if self.before:
            self.before(len(self.inputs))
        self.inputs.append(volume.data.copy())
        output = volume.data if self.in_place else None
        return ndimage.gaussian_filter(volume.data, self.width, output=output)


@pytest.fixture
def blur():
    return Blur


@pytest.fixture
def phantom(tmp_path, clean):
    """Its own slices are the 40 sagittal ones."""
    return write_nifti(tmp_path / "phantom.nii", clean)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def bench(phantom, out, monkeypatch):
    """Run on the phantom, or on `sets`, without the time that charts take."""
    monkeypatch.setattr(charts, "chart", lambda *_: "")

    def benchmark(*contenders, sets=({},), levels=(5, 15), seed=0, **options):
        defaults = {"name": "set", "paths": [phantom], "count": 3, "segment": 0}
        data_sets = [DataSet(**defaults | each) for each in sets]
        experiment = Experiment(data_sets=data_sets, levels=levels, seed=seed, segment_seeds=2)
        return run(experiment, contenders, options.pop("folder", out), **options)

    return benchmark


@pytest.fixture
def rows(out):
    def read(table="scores", folder=out, **wanted):
        with (folder / f"{table}.csv").open(encoding="utf-8", newline="") as text:
            return [row for row in csv.DictReader(text) if wanted.items() <= row.items()]

    return read
