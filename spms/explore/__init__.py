"""Clusters and composition, for any spectra and any names of their particles."""
