"""The semi-supervised methods, one objective a file. They load without torch, since pages read their words."""

from spms.methods import fixmatch, mean_teacher, pseudo_label, vat
from spms.methods.base import Method

DEFAULT_METHOD = "mean_teacher"

METHODS: dict[str, Method] = {
    "mean_teacher": mean_teacher.MeanTeacher(),
    "pseudo_label": pseudo_label.PseudoLabel(),
    "fixmatch": fixmatch.FixMatch(),
    "vat": vat.Vat(),
}
