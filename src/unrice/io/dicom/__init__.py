"""DICOM: classic, enhanced multi-frame and Siemens mosaic series, in and out."""
