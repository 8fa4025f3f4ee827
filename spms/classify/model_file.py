"""A trained model as one safetensors file: numeric arrays and a JSON description. It holds no code."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from spms import __version__
from spms.classify.trained import TrainedModel
from spms.data.filter import Filter
from spms.data.peaks import PeakAxis
from spms.errors import UserError
from spms.models import MODELS
from spms.models.base import State
from spms.models.safeguards import Safeguards

FORMAT = 2
_KEY = "spms_model"
_DESCRIBED = ("name", "round", "config", "peaks", "classes", "intensity_unit", "filter", "simulated", "smoke")
OPENING = rb'.{8}\{"__metadata__":\{"spms_model":'  # matches the first bytes of every model file


def model_bytes(model: TrainedModel) -> bytes:
    arrays = {f"state/{name}": np.asarray(array, order="C") for name, array in model.state.items()}
    arrays |= {f"safeguards/{name}": array for name, array in model.safeguards.to_arrays().items()}
    about = {"format": FORMAT, "spms": __version__} | {name: getattr(model, name) for name in _DESCRIBED}
    about |= {"peaks": model.peaks.names, "filter": asdict(model.filter)}
    return save(arrays, {_KEY: json.dumps(about | {"sha256": _checksum(about, arrays)})})


def read_model(data: bytes, source: str) -> TrainedModel:
    """`source` names the file in messages."""
    try:
        arrays = load(data)
        about = json.loads(json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"][_KEY])
        version, checksum = about["format"], about.pop("sha256")
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{source} is not a whole model file from `spms model export`. Export it again.") from error
    if version not in range(1, FORMAT + 1):
        raise UserError(f"{source} has format {version!r}, and this spms reads up to format {FORMAT}. Upgrade spms.")
    if checksum != _checksum(about, arrays):
        raise UserError(f"{source} is damaged: its contents do not match its checksum. Export it again.")
    if (name := about.get("name")) not in list(MODELS):
        raise UserError(f"{source} holds an unknown kind of model, {name!r}. Use the version of spms that wrote it.")
    try:
        about.setdefault("smoke", False)  # format 1 did not record it
        fields = {field: about[field] for field in _DESCRIBED}
        fields.update(peaks=PeakAxis(about["peaks"]), classes=tuple(about["classes"]), filter=Filter(**about["filter"]))
        safeguards = Safeguards.from_arrays(_under("safeguards/", arrays))
        return TrainedModel(**fields, state=_under("state/", arrays), safeguards=safeguards)
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{source} is damaged: it lacks a part ({error}).") from error


def check_model(model: TrainedModel, source: str) -> None:
    """Refuse a model whose parts do not fit together. A checksum shows only that the file is as it was written."""
    try:
        problem = next((problem for problem, sound in _rules(model).items() if not sound), None)
        if problem is None:
            # Single peaks and class averages: an ensemble takes one path where it is unsure and another where sure.
            n_peaks = len(model.peaks)
            probes = np.concatenate([np.eye(min(n_peaks, 500), n_peaks), model.reference.class_means])
            proba = model.judge(probes * model.intensity_unit).proba
            if proba.shape != (len(probes), len(model.classes)) or not np.allclose(proba.sum(axis=1), 1, atol=1e-3):
                problem = "it gives no probabilities for its classes"
    except Exception as error:  # torch, XGBoost and numpy each have their own way to refuse a wrong array
        raise UserError(f"{source} is damaged: it cannot classify ({type(error).__name__}: {error}).") from error
    if problem:
        raise UserError(f"{source} is damaged: {problem}.")


def _rules(model: TrainedModel) -> dict[str, Any]:
    """Each possible problem, with whether the model is free of it."""
    known, safeguards = model.reference, model.safeguards
    n_classes, n_peaks, n_examples = len(model.classes), len(model.peaks), len(known.examples)
    shapes: list[tuple[Any, tuple[int, ...]]] = [
        (known.class_means, (n_classes, n_peaks)),
        (known.confusion, (n_classes, n_classes)),
        (known.independent, (n_classes,)),
        (known.examples, (n_examples, n_peaks)),
        (known.example_class, (n_examples,)),
        (known.familiar_class, (len(known.familiar_similarity),)),
        (safeguards.example_fingerprints[:, 0], (n_examples,)),
        *((array, (n_classes,)) for array in (known.class_counts, known.left_out_detection, safeguards.least_proba)),
    ]
    limits = [value for value in asdict(model.filter).values() if value is not None]
    return {
        "its peaks or classes are not distinct names": all(
            all(isinstance(name, str) for name in names) and len(set(names)) == len(names) > 0
            for names in (model.peaks.names, model.classes)
        ),
        "its description has a value of the wrong kind": isinstance(model.round, int)
        and 0 < model.round < 2**31
        and isinstance(model.simulated, bool)
        and isinstance(model.smoke, bool)
        and model.intensity_unit > 0
        and np.isfinite([model.intensity_unit, *limits]).all(),
        "its arrays do not match its peaks and classes": all(array.shape == shape for array, shape in shapes)
        and all(
            labels.dtype == np.int64 and np.isin(labels, range(n_classes)).all()
            for labels in (known.example_class, known.familiar_class)
        ),
        "it holds values that are not numbers": all(np.isfinite(a).all() for a in safeguards.to_arrays().values()),
    }


def _under(prefix: str, arrays: State) -> State:
    return {name.removeprefix(prefix): arrays[name] for name in sorted(arrays) if name.startswith(prefix)}


def _checksum(about: dict[str, Any], arrays: State) -> str:
    found = hashlib.sha256(json.dumps(about).encode())
    for name, array in sorted(arrays.items()):
        found.update(f"{name} {array.dtype} {array.shape}".encode())
        found.update(array.tobytes())
    return found.hexdigest()
