"""The tuning studies that `examples/study` runs."""
