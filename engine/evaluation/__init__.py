"""Metrics, calibration, and what a model has and has not seen."""
