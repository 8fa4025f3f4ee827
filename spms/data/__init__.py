"""Spectra as arrays: read, filter, fingerprint, split and simulate."""
