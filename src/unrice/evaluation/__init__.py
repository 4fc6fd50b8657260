"""Judging denoisers: metrics, segmentation, statistics, benchmarks and reader studies."""
