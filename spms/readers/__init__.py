"""The one reader of spectra files, for import, upload and classification. See docs/files.md."""

from spms.readers.options import ReadOptions, Source, Upload
from spms.readers.read import iter_spectra, read_spectra

__all__ = ["ReadOptions", "Source", "Upload", "iter_spectra", "read_spectra"]
