"""What denoising does to segmentation, worked out from the outputs that were kept."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from unrice.errors import InputError
from unrice.evaluation.benchmark import scans
from unrice.evaluation.benchmark.images import Image
from unrice.evaluation.benchmark.plan import CLEAN, Group, Plan
from unrice.evaluation.benchmark.store import Store, key_of
from unrice.evaluation.metrics import bf_score, head_mask, match_labels, mean_iou


def versions(plan: Plan, image: Image) -> Iterator[tuple[str, str, str]]:
    """The name, identity and key of the clean image, the noisy one and each denoised one."""
    yield CLEAN, CLEAN, image.key
    for name, identity in plan.identities.items():
        yield name, identity, plan.shown_key(image, identity)


def reference_key(plan: Plan, image: Image, seed: int) -> str:
    return key_of("reference", regions_key(plan, image.key, seed))


def regions_key(plan: Plan, version: str, seed: int) -> str:
    return key_of("regions", version, seed, float(plan.experiment.segment_alpha))


def tissues_key(version: str, group: Group) -> str:
    return key_of("tissues", version, group.truth)


def score_regions(plan: Plan, store: Store, image: Image) -> None:
    """Each version against the clean image, never at the same seed: that would flatter it."""
    missing = [
        (identity, version, seed)
        for seed in range(plan.experiment.segment_seeds)
        for _, identity, version in versions(plan, image)
        if _is_there(store, identity, version)
        and not store.has_array(regions_key(plan, version, seed))
    ]
    if not missing:
        return
    from unrice.evaluation.segmentation import segment  # numba is slow to import

    clean = image.clean().data
    head = head_mask(clean, image.peak)
    # One range for all versions, or noise would set its own threshold for an edge.
    span = float(np.ptp(clean)) or None
    regions = partial(segment, alpha=plan.experiment.segment_alpha, intensity_range=span)

    def reference(seed: int) -> np.ndarray:
        if not store.has_array(key := reference_key(plan, image, seed)):
            store.put(key, CLEAN, {}, regions(clean, seed=seed))
        return store.array(key)

    for identity, version, seed in missing:
        true = reference(seed)
        if identity == CLEAN:
            found = reference(seed + 1)
        else:
            found = regions(store.array(version), seed=seed + 1)
        found = match_labels(true, found, mask=head)
        result = _agreement(true, found, head) | {"regions": len(np.unique(found[head]))}
        store.put(regions_key(plan, version, seed), identity, result, found)


def score_tissues(plan: Plan, store: Store, group: Group, image: Image) -> None:
    """Each version's three tissues against the true map, inside that map's brain."""
    missing = [
        (identity, version)
        for _, identity, version in versions(plan, image)
        if _is_there(store, identity, version) and not store.get(tissues_key(version, group))
    ]
    if not missing:
        return
    from unrice.evaluation.segmentation import classify_tissues

    true = true_tissues(group, image)
    brain = true > 0
    for identity, version in missing:
        key = tissues_key(version, group)
        if not all((true == label).any() for label in scans.TISSUES.values()):
            store.put(key, identity, {"skipped": True})
            continue
        values = image.clean().data if identity == CLEAN else store.array(version)
        try:
            found = classify_tissues(values, brain)
        except InputError:  # an output with no contrast left has found no tissue
            found = np.zeros_like(true)
        store.put(key, identity, _agreement(true, found, brain), found.astype(np.uint8))


def true_tissues(group: Group, image: Image) -> np.ndarray:
    assert group.data_set.truth
    labels = scans.read_truth(group.data_set.truth, image.source.place)
    return image.alike(labels).data.astype(np.int32)


def _is_there(store: Store, identity: str, version: str) -> bool:
    return identity == CLEAN or store.has_array(version)


def _agreement(true: np.ndarray, found: np.ndarray, mask: np.ndarray) -> dict[str, float]:
    boundaries = bf_score(true, found, mask=mask)
    agreeing = float(np.mean(true[mask] == found[mask]))
    return {"miou": mean_iou(true, found, mask=mask), "bf": boundaries, "accuracy": agreeing}
