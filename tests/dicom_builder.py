"""Small DICOM series as scanners write them. Arrays are column, row, slice and any volume."""

import struct
from math import ceil, sqrt
from pathlib import Path

import numpy as np
from nibabel.eulerangles import euler2mat
from pydicom import Dataset, FileMetaDataset, dcmread, dcmwrite, uid

AXES = euler2mat(0.2, -0.1, 0.15).T.round(8)  # along a row, down a column, and through the slices
SPACING = np.array([1.5, 2.0, 3.0])
ORIGIN = np.array([-20.0, -30.0, 10.0])
AFFINE = np.diag([-1, -1, 1, 1]) @ np.block([[AXES.T * SPACING, ORIGIN[:, None]], [0, 0, 0, 1]])
MAGNITUDE, PHASE = (["ORIGINAL", "PRIMARY", part, "ND"] for part in "MP")


def new_uid(*parts):
    return uid.generate_uid(entropy_srcs=list(map(str, parts)))


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def position(index):
    return (ORIGIN + index * SPACING[2] * AXES[2]).round(5).tolist()


def image(frames, series=1, instance=1, **elements):
    """One classic file, from stored values as (frames by) rows by columns."""
    frames = np.asarray(frames)
    dataset = item(
        SOPClassUID=uid.MRImageStorage,
        SOPInstanceUID=new_uid(series, instance),
        StudyInstanceUID=new_uid("study"),
        SeriesInstanceUID=new_uid(series),
        FrameOfReferenceUID=new_uid("frame"),
        PatientName="Phantom",
        PatientID="0",
        PatientPosition="HFS",
        StudyDate="20200101",
        StudyTime="120000",
        Modality="MR",
        Manufacturer="SIEMENS",
        ImageType=MAGNITUDE,
        SeriesNumber=series,
        SeriesDescription="t1",
        InstanceNumber=instance,
        RepetitionTime=2000,
        EchoTime=10,
        ImageOrientationPatient=AXES[:2].ravel().tolist(),
        ImagePositionPatient=position(0),
        PixelSpacing=[SPACING[1], SPACING[0]],
        SliceThickness=SPACING[2],
        SpacingBetweenSlices=SPACING[2],
        Rows=frames.shape[-2],
        Columns=frames.shape[-1],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=16,
        BitsStored=12,
        HighBit=11,
        PixelRepresentation=0,
    )
    dataset.add_new("PixelData", "OW", frames.astype("<i2").tobytes())
    dataset.update(elements)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def classic(stored, series=1, first=1, **elements):
    """A file for each slice, volume by volume. An element may be a function of the volume."""
    volumes = np.moveaxis(stored.reshape(*stored.shape[:3], -1), (3, 2, 1), (0, 1, 2))
    return [
        image(
            plane,
            series,
            first + volume * len(planes) + index,
            ImagePositionPatient=position(index),
            **{name: v(volume) if callable(v) else v for name, v in elements.items()},
        )
        for volume, planes in enumerate(volumes)
        for index, plane in enumerate(planes)
    ]


def enhanced(stored, series=1, slopes=None, components=None):
    """One file. `slopes` has one for each frame, and `components` one for each volume."""
    count = stored.shape[2]
    frames = stored.reshape(*stored.shape[:2], -1, order="F").T
    components = components or ["MAGNITUDE"] * (len(frames) // count)
    dataset = image(
        frames,
        series,
        SOPClassUID=uid.EnhancedMRImageStorage,
        ImageType=["ORIGINAL", "PRIMARY", "T1", "NONE"],
        ComplexImageComponent=components[0] if len(set(components)) == 1 else "MIXED",
        NumberOfFrames=len(frames),
    )

    def moved(*names):
        return [item(**{name: dataset.pop(name).value for name in names})]

    del dataset.ImagePositionPatient
    shared = item(
        PlaneOrientationSequence=moved("ImageOrientationPatient"),
        PixelMeasuresSequence=moved("PixelSpacing", "SliceThickness", "SpacingBetweenSlices"),
        MRTimingAndRelatedParametersSequence=moved("RepetitionTime"),
    )
    dataset.SharedFunctionalGroupsSequence = [shared]
    dataset.PerFrameFunctionalGroupsSequence = []
    for frame, slope in enumerate(np.ones(len(frames)) if slopes is None else slopes):
        volume, index = divmod(frame, count)
        place = item(StackID="1", InStackPositionNumber=index + 1, TemporalPositionIndex=volume + 1)
        place.DimensionIndexValues = [1, index + 1, volume + 1]
        kind = item(FrameType=list(dataset.ImageType), ComplexImageComponent=components[volume])
        scaling = item(RescaleSlope=float(slope), RescaleIntercept=0, RescaleType="US")
        dataset.PerFrameFunctionalGroupsSequence.append(
            item(
                FrameContentSequence=[place],
                PlanePositionSequence=[item(ImagePositionPatient=position(index))],
                MRImageFrameTypeSequence=[kind],
                PixelValueTransformationSequence=[scaling],
            )
        )
    return [dataset]


def mosaic(stored, series=1, descending=False):
    """A file for each volume. `descending` slices run against the normal of their orientation."""
    columns, rows, count = stored.shape[:3]
    side, files = ceil(sqrt(count)), []
    corner = ORIGIN - (side - 1) / 2 * (SPACING[:2] * (columns, rows)) @ AXES[:2]
    for number, volume in enumerate(stored.reshape(columns, rows, count, -1).T, 1):
        tiles = np.zeros((side * side, rows, columns))
        tiles[:count] = volume
        sheet = tiles.reshape(side, side, rows, columns).swapaxes(1, 2).reshape(side * rows, -1)
        dataset = image(sheet, series, number, ImageType=[*MAGNITUDE, "MOSAIC"])
        dataset.ImagePositionPatient, dataset.AcquisitionNumber = corner.round(5).tolist(), number
        normal = AXES[2] * (-1 if descending else 1)
        header = _csa(NumberOfImagesInMosaic=("US", [count]), SliceNormalVector=("FD", normal))
        dataset.private_block(0x0029, "SIEMENS CSA HEADER", create=True).add_new(0x10, "OB", header)
        files.append(dataset)
    return files


def uih_grid(stored):
    """One volume as United Imaging tiles it."""
    columns, rows, count = stored.shape
    across = ceil(sqrt(count))
    tiles = np.zeros((ceil(count / across) * across, rows, columns))
    tiles[:count] = stored.T
    sheet = tiles.reshape(-1, across, rows, columns).swapaxes(1, 2).reshape(-1, across * columns)
    dataset = image(sheet, Manufacturer="UIH", ImageType=[*MAGNITUDE, "VFRAME"])
    block = dataset.private_block(0x0065, "Image Private Header", create=True)
    block.add_new(0x50, "DS", count)
    block.add_new(0x51, "SQ", [item(ImagePositionPatient=position(i)) for i in range(count)])
    return [dataset]


def _csa(**tags):
    packed = b"SV10\4\3\2\1" + struct.pack("<2I", len(tags), 77)
    for name, (vr, values) in tags.items():
        count = len(values)
        packed += struct.pack("<64si4s3i", name.encode(), count, vr.encode(), 0, count, 77)
        for value in values:
            packed += struct.pack("<4i16s", 16, 16, 77, 16, str(value).encode())
    return packed


def write(folder, datasets, name="IM{:04d}", syntax=None):
    """Save the files, with no suffix, and return their folder."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, dataset in enumerate(datasets, 1):
        if syntax == uid.ExplicitVRBigEndian:
            dataset.PixelData = np.frombuffer(dataset.PixelData, "u2").byteswap().tobytes()
        if syntax is not None and syntax.is_compressed:
            dataset.compress(syntax, generate_instance_uid=False)
        elif syntax is not None:
            dataset.file_meta.TransferSyntaxUID = syntax
        dcmwrite(Path(folder, name.format(number)), dataset, enforce_file_format=True)
    return Path(folder)


def write_series(folder, stored, series=1, **elements):
    """A classic series, from any array of values up to 4095."""
    return write(folder, classic(np.rint(stored), series, **elements))


def read(folder):
    return [dcmread(path) for path in sorted(Path(folder).iterdir())]
