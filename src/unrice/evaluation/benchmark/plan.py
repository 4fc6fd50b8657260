"""An experiment with its scans read: every image, what is wanted of it, and the order of work."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from unrice.errors import InputError, NotMagnitudeError
from unrice.evaluation.benchmark import scans
from unrice.evaluation.benchmark.images import Image, fingerprint, images_of, spread
from unrice.evaluation.benchmark.settings import DataSet, Experiment
from unrice.evaluation.benchmark.store import key_of
from unrice.evaluation.contenders import Contender
from unrice.volume import Volume

NOISY, CLEAN = "noisy", "clean"  # the rows beside the contenders'


@dataclass(frozen=True, eq=False)
class Group:
    """The images of one data set. The first is the page's example."""

    data_set: DataSet
    images: Sequence[Image]
    truth: str | None  # a hash of the true map
    notes: Sequence[str]
    faults: Sequence[str]  # of files in its folders
    reaches_training_data: bool

    @property
    def segmented(self) -> Sequence[Image]:
        return () if self.data_set.volumes else self.images[: self.data_set.segment]

    def is_kept(self, image: Image) -> bool:
        """Whether its denoised forms are needed later, at the level that is shown."""
        return bool(self.truth) or image is self.images[0] or image in self.segmented


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    groups: Sequence[Group]
    contenders: Sequence[Contender]

    @property
    def identities(self) -> dict[str, str]:
        """Of the noisy input and of each contender, by name."""
        return {NOISY: NOISY} | {each.name: each.identity for each in self.contenders}

    def key(self, image: Image, level: float, identity: str) -> str:
        """Of one contender's result on one case. It covers all that the result depends on."""
        return key_of(image.case(level, self.experiment.seed), identity)

    def shown_key(self, image: Image, identity: str) -> str:
        return self.key(image, self.experiment.shown_level, identity)

    def blocks(self) -> list[tuple[Group, Image]]:
        """Every data set advances at the same rate, so a run that is stopped favours none."""
        places = [
            (place / len(group.images), group, image)
            for group in self.groups
            for place, image in enumerate(group.images)
        ]
        return [(group, image) for _, group, image in sorted(places, key=lambda each: each[0])]


def make_plan(experiment: Experiment, contenders: Sequence[Contender]) -> Plan:
    if not contenders:
        raise InputError("there is no method to benchmark")
    scans.read.cache_clear()
    scans.read_truth.cache_clear()
    return Plan(experiment, list(map(_group, experiment.data_sets)), contenders)


def _group(data_set: DataSet) -> Group:
    sources, notes = scans.find(data_set)
    by_scan, seen = [], False
    faults: list[str] = []
    for source in spread(sources):
        # With few slices a scan, the scans must not all start at the same rotation. The name
        # decides, so that a scan keeps its images when others join the folder.
        in_turn = len(sources) > 1 and data_set.rotations_per_slice
        first_turn = int(key_of(source.file.name), 16) if in_turn else 0
        try:
            by_scan.append(images_of(data_set, source, first_turn))
        except InputError as error:
            if not source.listed:
                raise
            (notes if isinstance(error, NotMagnitudeError) else faults).append(f"left out: {error}")
        else:
            seen = seen or any(image.may_be_training_data() for image in by_scan[-1])
            notes += [f"{source.name}: {note}" for note in scans.read(source.place).notes]
    images = [image for image in chain(*zip_longest(*by_scan)) if image]
    if not images:
        causes = (faults or notes)[:1]
        raise InputError("; ".join([f"{data_set.name} holds no scan to benchmark on", *causes]))
    distinct: dict[str, Image] = {}
    for image in images:
        distinct.setdefault(image.key, image)
    if repeats := len(images) - len(distinct):
        notes.append(f"{repeats:,} image(s) repeat others, and are counted once")
    truth = None
    if data_set.truth:
        truth = fingerprint(Volume(scans.read_truth(data_set.truth, images[0].source.place)))
    return Group(data_set, list(distinct.values()), truth, notes, faults, seen)
