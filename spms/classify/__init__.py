"""New spectra to labels."""
