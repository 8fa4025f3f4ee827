"""Metrics, intervals and calibration: arrays in, numbers out."""

N_FOLDS = 5  # inner folds of a development set
