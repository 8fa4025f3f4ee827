"""Class names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePath

import pyarrow as pa

from spms.errors import UserError, abridged
from spms.readers.options import MAX_CLASSES
from spms.readers.table import Notes, as_text

_NO_LABEL = ("nan", "NaN", "<NA>", "#N/A")  # not "NA", which may be a class


def clean_label(label: str) -> str:
    text = " ".join(re.sub("[\x00\u200b\ufeff]", "", unicodedata.normalize("NFC", label)).split())
    # pandas writes class 3 as 3.0 once the column has a blank.
    return "" if text in _NO_LABEL else re.sub(r"^(-?[0-9]+)\.0$", r"\1", text)


def read_labels(column: pa.Array, notes: Notes) -> pa.Array:
    coded = as_text(column).dictionary_encode()
    labels = [clean_label(label) for label in coded.dictionary.to_pylist()]
    if "NA" in labels:
        notes.say("read the label 'NA' as a class; leave the cell empty for a particle without a label")
    return pa.array(labels, pa.string()).take(coded.indices)


def label_of_file(name: str) -> str:
    return clean_label(PurePath(re.sub(r"(?i)\.gz$", "", name)).stem)


def class_key(label: str) -> str:
    """Equal for labels that differ only in case or spacing."""
    return unicodedata.normalize("NFKC", clean_label(label)).replace(" ", "").casefold()


def merge_spellings(counts: Mapping[str, int], file: str) -> dict[str, str]:
    """Labels that differ only in case or spacing, each mapped to the commonest spelling."""
    classes = defaultdict(list)
    for label in counts:
        if label:
            classes[class_key(label)].append(label)
    if len(classes) > MAX_CLASSES:
        raise UserError(
            f"{file} brings the number of classes to {len(classes):,} ({abridged(list(counts), 3)}); the limit is "
            f"{MAX_CLASSES}. Check that --label names the column of classes."
        )
    kept = {label: max(labels, key=counts.__getitem__) for labels in classes.values() for label in labels}
    return {label: spelling for label, spelling in kept.items() if label != spelling}
