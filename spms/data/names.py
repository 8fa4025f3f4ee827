"""The vocabulary of column names."""

import re
import unicodedata

from spms.data.peaks import parse_mz

# Keys (see `key`), the preferred one first.
LABELS = (
    *("label", "labels", "class", "classlabel", "classname", "particleclass", "particletype", "type"),
    *("category", "classification", "aerosoltype", "truelabel", "trueclass"),
)
IDS = ("id", "particleid", "particle", "particleno", "particlenumber", "atomid", "spectrumid", "spectrum")
TIMES = (
    *("time", "datetime", "timestamp", "dateandtime", "acquisitiontime", "acqtime", "timeutc", "utc"),
    *("datetimeutc", "localtime", "timelocal", "date"),
)
GROUPS = ("run", "group", "file", "filename", "sample")
LIST_MASSES = ("mz", "mq", "masstocharge", "peakmz", "peaklocation", "location", "mass", "amu")
LIST_CHANNELS = ("element", "isotope", "channel", "analyte", "ion", "peak")
LIST_AREAS = (
    *("area", "peakarea", "intensity", "peakintensity", "abundance", "signal", "counts", "count", "height"),
    *("peakheight", "relpeakarea", "relativearea", "relarea", "relativeintensity", "relintensity", "value"),
)
_ROLES = frozenset((*LABELS, *IDS, *TIMES, *GROUPS, *LIST_MASSES, *LIST_AREAS))

_SIZE = re.compile(r"(particle|aerodynamic|aero|vacuumaerodynamic)?(size|diameter|diam|dva|da|dp)(μm|um|nm|microns?)?")
_METADATA = re.compile(
    r"\b(id|idx|index|row|unnamed|level|n[or]|num|number|particle|spectrum|scan|shot|event|serial|time|timestamp"
    r"|date|day|hour|year|month|size|diameter|dva|laser|energy|power|fluence|velocity|speed|transit|delay|scatter\w*"
    r"|run|group|batch|file|filename|sample|site|replicate|rep|fold|split|label|class|type|cluster|target|category"
    r"|total|sum|tic|temp|temperature|pressure|rh|humidity|lat|latitude|lon|longitude|alt|altitude|flag|quality"
    r"|score|weight|polarity|simulated|predicted|confidence|candidates|status|reason|duration|peaks|hit)\b"
)
_ELEMENT = (
    "(?:H|He|Li|Be|B|C|N|O|F|Ne|Na|Mg|Al|Si|P|S|Cl|Ar|K|Ca|Sc|Ti|V|Cr|Mn|Fe|Co|Ni|Cu|Zn|Ga|Ge|As|Se|Br|Kr|Rb|Sr|Y"
    "|Zr|Nb|Mo|Tc|Ru|Rh|Pd|Ag|Cd|In|Sn|Sb|Te|I|Xe|Cs|Ba|La|Ce|Pr|Nd|Pm|Sm|Eu|Gd|Tb|Dy|Ho|Er|Tm|Yb|Lu|Hf|Ta|W|Re|Os"
    "|Ir|Pt|Au|Hg|Tl|Pb|Bi|Po|Rn|Ra|Th|Pa|U|Np|Pu|Am)"
)
_UNIT = r"(?:[fapnuμµm]?g|mol|cts|counts?|cps|ions|mass|signal|intensity|area)"
# Fe, 56Fe, Fe-56, [56Fe]+, HSO4-, Ce (g), Ti48_counts
_CHEMICAL = re.compile(
    rf"\[?[0-9]{{0,3}}(?:{_ELEMENT}(?:-?[0-9]{{1,3}})?){{1,6}}\]?[+-]{{0,2}}"
    rf"(?:[ _.]+(?i:{_UNIT})\.?)?(?:\s*[(\[][^()\[\]]*[)\]])?"
)
# P (hPa) is a pressure, Y (um) a position, O3 (ppb) a gas and F1 the first of something.
_LOOKALIKE = re.compile(
    r".*[(\[](?:[hkM]?Pa|m?bar|m?Torr|[nuμµmck]?(?:m|m/s|s|A|V|W|J|Hz)|K|°C?|deg\w*|%|pp[mbt]v?|[nuμµm]g/m[3³])[)\]]"
    r"|[BFIKNOPSUVWY]1"
)


def key(name: str) -> str:
    """A name without case, spacing and punctuation."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]+", "", folded) or folded


def bare_key(name: str) -> str:
    """The key of a name without a unit in brackets."""
    return key(re.sub(r"(?<=\S)\s*[(\[].*[)\]]\s*$", "", name))


def words(name: str) -> str:
    """A name's words in lower case, with a space between them."""
    return re.sub(r"[\W_0-9]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).lower()


def is_size(name: str) -> bool:
    return bool(_SIZE.fullmatch(bare_key(name)))


def has_role(name: str) -> bool:
    return bare_key(name) in _ROLES or is_size(name)


def is_metadata(name: str) -> bool:
    """Whether a name says that its column is no peak. p_<class> and input_<name> are the output of classify."""
    text = words(name)
    return not text.strip() or name.startswith(("p_", "input_")) or has_role(name) or bool(_METADATA.search(text))


def is_element(name: str) -> bool:
    return bool(re.fullmatch(_ELEMENT, name))


def is_chemical(name: str) -> bool:
    return bool(_CHEMICAL.fullmatch(name))


def is_lookalike(name: str) -> bool:
    """Whether a name that reads as a formula more often means something else."""
    return bool(_LOOKALIKE.fullmatch(name))


def is_known(name: str) -> bool:
    return has_role(name) or is_chemical(name) or parse_mz(name) is not None
