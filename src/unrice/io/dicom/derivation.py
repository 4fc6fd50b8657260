"""Marking a DICOM file as derived from the one that it was read from."""

import hashlib
import uuid
from dataclasses import dataclass

from pydicom import Dataset
from pydicom.uid import UID

from unrice.io.dicom.headers import listed, numbers
from unrice.io.dicom.planes import PHILIPS_FRAME

SERIES_OFFSET = 1000
TITLE_END = " denoised"
LONGEST_TITLE, LONGEST_TEXT = 64, 1024
# Codes of DICOM PS3.16.
FILTERED = ("113087", "Smoothing")
SOURCE = ("121322", "Source image for image processing operation")
SHARED_UIDS = ("SeriesInstanceUID", "ConcatenationUID", "SOPInstanceUIDOfConcatenationSource")


@dataclass(frozen=True)
class Derivation:
    """New UIDs come from the old ones and from `digest`, so equal results have equal bytes."""

    stamp: str
    digest: str  # of the new pixels

    @property
    def _is_denoised(self) -> bool:
        return self.stamp.startswith("unrice")  # as `record.provenance` does

    def apply(self, dataset: Dataset, number: int, changed_frames: set[int]) -> None:
        """`number` is the file's place in the series, since anonymisers can repeat a UID."""
        dataset.SOPClassUID = (
            dataset.get("SOPClassUID") or dataset.file_meta.MediaStorageSOPClassUID
        )
        if "PerFrameFunctionalGroupsSequence" in dataset:
            self._mark_frames(dataset, number, changed_frames)
            dataset.ImageType = _derived(dataset.get("ImageType"), "PRIMARY")
            dataset.SourceImageEvidenceSequence = [_evidence(dataset)]
        else:
            self._describe(dataset, _source(dataset), changed=bool(changed_frames))
            dataset.ImageType = _derived(dataset.get("ImageType"), "SECONDARY")

        dataset.SOPInstanceUID = self._uid(dataset.get("SOPInstanceUID"), number)
        for name in SHARED_UIDS:
            if name in dataset or name == "SeriesInstanceUID":
                setattr(dataset, name, self._uid(dataset.get(name), name))
        for name in ("InstanceCreationDate", "InstanceCreationTime", "InstanceCreatorUID"):
            dataset.pop(name, None)
        old_number = int((*numbers(dataset.get("SeriesNumber")), 0)[0])
        dataset.SeriesNumber = min(old_number + SERIES_OFFSET, 2**31 - 1)
        ending = TITLE_END if self._is_denoised else " derived"
        title = str(dataset.get("SeriesDescription") or "")[: LONGEST_TITLE - len(ending)]
        dataset.SeriesDescription = (title + ending).strip()

    def _mark_frames(self, dataset: Dataset, number: int, changed_frames: set[int]) -> None:
        shared = dataset.get("SharedFunctionalGroupsSequence", [])
        for group in [*shared, *dataset.PerFrameFunctionalGroupsSequence]:
            group.pop("DerivationImageSequence", None)
            for item in group.get("MRImageFrameTypeSequence", []):
                item.FrameType = _derived(item.get("FrameType"), "PRIMARY")
        for index, group in enumerate(dataset.PerFrameFunctionalGroupsSequence):
            source, item = _source(dataset), Dataset()
            source.ReferencedFrameNumber = index + 1
            self._describe(item, source, changed=index in changed_frames)
            item.DerivationCodeSequence = [_code(*FILTERED)]
            group.DerivationImageSequence = [item]
            # Philips keeps here the UID that the frame gets when it is exported on its own.
            for own in listed(group[PHILIPS_FRAME].value) if PHILIPS_FRAME in group else []:
                if isinstance(own, Dataset) and "SOPInstanceUID" in own:
                    own.SOPInstanceUID = self._uid(own.SOPInstanceUID, number, index)

    def _describe(self, holder: Dataset, source: Dataset, *, changed: bool) -> None:
        made = f"Denoised by {self.stamp}" if self._is_denoised else self.stamp or "Saved by unrice"
        text = (
            f"{made}. For research use."
            if changed
            else "Copied unchanged by unrice: not a magnitude image."
        )
        earlier = holder.get("DerivationDescription")
        holder.DerivationDescription = (f"{earlier}; {text}" if earlier else text)[-LONGEST_TEXT:]
        holder.SourceImageSequence = [source]

    def _uid(self, *parts: object) -> UID:
        text = "|".join(map(str, (self.digest, *parts)))
        number = uuid.UUID(bytes=hashlib.sha256(text.encode()).digest()[:16], version=4).int
        return UID(f"2.25.{number}")


def _derived(image_type: object, second: str) -> list[str]:
    return ["DERIVED", second, *(listed(image_type)[2:] or ["OTHER"])]


def _code(value: str, meaning: str) -> Dataset:
    code = Dataset()
    code.CodeValue, code.CodingSchemeDesignator, code.CodeMeaning = value, "DCM", meaning
    return code


def _reference(dataset: Dataset) -> Dataset:
    reference = Dataset()
    reference.ReferencedSOPClassUID = dataset.SOPClassUID
    reference.ReferencedSOPInstanceUID = dataset.get("SOPInstanceUID")
    return reference


def _source(dataset: Dataset) -> Dataset:
    source = _reference(dataset)
    source.PurposeOfReferenceCodeSequence = [_code(*SOURCE)]
    source.SpatialLocationsPreserved = "YES"
    return source


def _evidence(dataset: Dataset) -> Dataset:
    study, series = Dataset(), Dataset()
    series.SeriesInstanceUID = dataset.get("SeriesInstanceUID")
    series.ReferencedSOPSequence = [_reference(dataset)]
    study.StudyInstanceUID = dataset.get("StudyInstanceUID")
    study.ReferencedSeriesSequence = [series]
    return study
