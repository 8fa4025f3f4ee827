import re
import unicodedata

import pytest

from spms.data.ions import candidate_ions

MASSES = {
    "H": 1, "Li": 7, "C": 12, "N": 14, "O": 16, "F": 19, "Na": 23, "Mg": 24, "Al": 27, "Si": 28, "P": 31,
    "S": 32, "Cl": 35, "K": 39, "Ca": 40, "Ti": 48, "V": 51, "Cr": 52, "Mn": 55, "Fe": 56, "Ni": 58,
    "Co": 59, "Cu": 63, "Zn": 64, "Br": 79, "Sr": 88, "Sn": 120, "I": 127, "Ba": 138, "Pb": 208,
}  # fmt: skip


def nominal_mass(ion):
    def number(digits):
        return int(unicodedata.normalize("NFKC", digits) or 0)

    ion = re.sub(r"\((.*)\)([₀-₉])", lambda group: group[1] * number(group[2]), ion)
    atoms = re.findall(r"([⁰¹²³⁴-⁹]*)([A-Z][a-z]?)([₀-₉]*)", ion)
    return sum((number(isotope) or MASSES[element]) * (number(n) or 1) for isotope, element, n in atoms)


@pytest.mark.parametrize(
    ("peak", "ions"),
    [("-46", "NO₂⁻"), ("-97", "HSO₄⁻ / H₂PO₄⁻"), ("+23", "Na⁺"), ("+41", "⁴¹K⁺ / C₃H₅⁺")],
)
def test_names(peak, ions):
    assert candidate_ions(peak) == ions


@pytest.mark.parametrize("peak", ["46", "Fe", "-3", "-9999", ""])
def test_no_name_without_a_polarity_or_a_known_ion(peak):
    assert candidate_ions(peak) == ""


def test_every_formula_weighs_what_its_peak_says():
    peaks = [f"{sign}{mz}" for sign in "-+" for mz in range(1, 300)]
    named = [(peak, ion) for peak in peaks for ion in candidate_ions(peak).split(" / ") if ion]
    assert len(named) > 200
    assert [(peak, ion) for peak, ion in named if nominal_mass(ion) != abs(int(peak))] == []
