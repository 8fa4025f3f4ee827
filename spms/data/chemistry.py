"""What the simulated particles are made of. The numbers are plausible choices, not measurements."""

from dataclasses import dataclass

N_PEAKS = 194  # negative ions, m/z 1 to 194

# Ions that rise and fall together from shot to shot: m/z to relative yield.
COMPONENTS: dict[str, dict[int, float]] = {
    "oxide": {1: 0.25, 16: 1.0, 17: 0.55, 32: 0.05},
    "silicate": {28: 0.02, 44: 0.06, 60: 0.8, 61: 0.07, 76: 1.0, 77: 0.25, 78: 0.035, 88: 0.05, 136: 0.07},
    "aluminate": {43: 0.45, 59: 1.0, 103: 0.15, 119: 0.25, 163: 0.03, 179: 0.06},
    "iron": {72: 0.3, 86: 0.06, 88: 1.0, 104: 0.45, 148: 0.08, 160: 0.05},
    "titanium": {64: 0.1, 80: 0.5, 94: 0.1, 95: 0.1, 96: 1.0, 97: 0.1},
    "calcium": {56: 0.3, 57: 0.2, 72: 1.0, 73: 0.5, 115: 0.2, 132: 0.15},
    "sodium": {23: 0.3, 39: 1.0, 55: 0.5, 99: 0.4},
    "potassium": {39: 0.3, 55: 1.0, 71: 0.5, 115: 0.4},
    "fluoride": {19: 1.0, 79: 0.15},
    "chloride": {35: 1.0, 37: 0.32},
    "salt": {58: 0.3, 60: 0.1, 93: 1.0, 95: 0.64, 97: 0.1, 151: 0.1, 153: 0.1},
    "nitrate": {46: 1.0, 62: 0.65, 125: 0.04},
    "sulfate": {32: 0.08, 48: 0.08, 64: 0.15, 80: 0.4, 81: 0.1, 96: 0.35, 97: 1.0, 99: 0.05, 177: 0.02},
    "phosphate": {47: 0.03, 63: 0.65, 79: 1.0, 95: 0.04, 97: 0.12, 159: 0.04, 181: 0.03},
    "cyanide": {26: 1.0, 27: 0.02, 42: 0.85, 50: 0.12, 66: 0.05},
    "protein": {41: 0.4, 58: 0.3, 74: 0.6, 88: 0.3, 90: 0.5, 107: 0.25, 117: 0.3, 134: 1.0, 146: 0.3},
    "carbon": {12: 0.3, 24: 1.0, 25: 0.25, 36: 0.6, 48: 0.7, 49: 0.1, 60: 0.35, 72: 0.3},
    "fullerene": {84: 1.0, 96: 0.8, 108: 0.5, 120: 0.35, 132: 0.2, 144: 0.15, 156: 0.1, 168: 0.07, 192: 0.03},
    "organic": {13: 0.15, 25: 1.0, 41: 0.55, 43: 0.35, 45: 0.4, 49: 0.25, 65: 0.1, 73: 0.15},
    "sugar": {45: 0.7, 59: 1.0, 71: 0.9, 87: 0.35, 101: 0.25, 113: 0.2, 143: 0.06, 161: 0.12},
    "acids": {45: 0.5, 57: 0.5, 59: 0.7, 85: 0.4, 89: 1.0, 103: 0.3, 141: 0.2, 157: 0.2, 171: 0.3, 185: 0.4},
    "humic": {65: 0.7, 93: 1.0, 109: 0.6, 121: 0.5, 137: 0.3, 153: 0.15},
}


@dataclass(frozen=True)
class ParticleType:
    category: str
    share: float  # percent of the labeled set
    size_um: float  # median aerodynamic diameter
    parts: dict[str, float]  # median amount of each component


def _recipe(category: str, share: float, size_um: float, base: dict[str, float], **parts: float) -> ParticleType:
    return ParticleType(category, share, size_um, base | parts)


# The hard classes are small changes to one base, as the real materials are.
_MINERAL = {"oxide": 1.0, "silicate": 1.0, "aluminate": 0.3, "chloride": 0.03, "cyanide": 0.02}
_FELDSPAR = _MINERAL | {
    "sodium": 0.008,
    "potassium": 0.02,
    "sulfate": 0.012,
    "organic": 0.012,
    "acids": 0.003,
}
_SOIL = _MINERAL | {
    "cyanide": 0.5,
    "organic": 0.15,
    "phosphate": 0.1,
    "nitrate": 0.08,
    "chloride": 0.08,
    "iron": 0.04,
    "calcium": 0.015,
    "humic": 0.015,
}
_CELL = {"oxide": 0.2, "cyanide": 1.0, "organic": 0.15}

PARTICLE_TYPES: dict[str, ParticleType] = {
    "Na Feldspar": _recipe("mineral", 3.6, 0.9, _FELDSPAR, sodium=0.03, potassium=0.006),
    "K Feldspar": _recipe("mineral", 6.4, 0.9, _FELDSPAR),
    "Feldspar cSA": _recipe("mineral", 4.6, 1.0, _FELDSPAR, sulfate=0.2),
    "Feldspar cSOA": _recipe("mineral", 4.4, 1.0, _FELDSPAR, organic=0.07, acids=0.03),
    "Arizona test dust": _recipe("mineral", 7.5, 1.0, _MINERAL, iron=0.08, calcium=0.1, chloride=0.3),
    "Illite": _recipe("mineral", 7.0, 0.7, _MINERAL, fluoride=0.4, iron=0.1, potassium=0.04, phosphate=0.03),
    "Kaolinite": _recipe("mineral", 4.0, 0.7, _MINERAL, aluminate=1.3, titanium=0.12, fluoride=0.03),
    "Moroccan dust": _recipe("mineral", 5.5, 1.2, _MINERAL, calcium=0.4, nitrate=0.3, salt=0.06, iron=0.05),
    "Argentinian soil": _recipe("soil", 5.5, 1.1, _SOIL, phosphate=0.35, nitrate=0.035, chloride=0.04),
    "Chinese soil": _recipe("soil", 5.0, 1.1, _SOIL, calcium=0.07, nitrate=0.22, cyanide=0.3),
    "German soil": _recipe("soil", 5.2, 1.1, _SOIL, humic=0.07, organic=0.3, cyanide=0.9, chloride=0.15),
    "Ethiopian soil": _recipe("soil", 6.0, 1.0, _SOIL, iron=0.6, titanium=0.2, fluoride=0.06),
    "Bacteria": _recipe("biological", 6.5, 0.9, _CELL, phosphate=1.2, protein=0.2, chloride=0.05),
    "Snomax": _recipe("biological", 6.0, 0.6, _CELL, phosphate=2.5, sulfate=0.5, salt=0.25, chloride=0.8),
    "Hazelnut pollen": _recipe("biological", 3.0, 0.7, _CELL, sugar=0.6, phosphate=0.3, humic=0.12),
    "Cellulose": _recipe("biological", 3.5, 1.2, _CELL, sugar=1.5, cyanide=0.04, carbon=0.15),
    "Agar": _recipe("biological", 3.2, 0.8, _CELL, sugar=0.7, sulfate=0.7, chloride=0.4, cyanide=0.3),
    "Fly ash": _recipe("other", 5.3, 0.8, _MINERAL, sulfate=0.8, iron=0.25, phosphate=0.15, carbon=0.15),
    "SOA": _recipe("other", 7.0, 0.4, {}, acids=1.0, organic=0.7, oxide=0.15, sulfate=0.1),
    "Soot": _recipe("other", 0.8, 0.3, {}, carbon=1.5, fullerene=0.3, organic=0.1, cyanide=0.05, oxide=0.04),
}

CATEGORIES: dict[str, str] = {name: kind.category for name, kind in PARTICLE_TYPES.items()}

# What any particle may pick up from the air and the walls of the chamber.
CONTAMINANTS = ("chloride", "nitrate", "sulfate", "cyanide", "organic", "carbon", "salt")
