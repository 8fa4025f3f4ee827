"""Messages name the command line's flags and commands. A Python caller reads keywords and calls in their place."""

import re

_SWITCHES = "missing-as-zero|overwrite|new-round|label-from-filename"
_VALUED = (
    "auth|by|categories|composition|date-order|decimal|design|figures|first-mz|group|host|ignore|intensity-scale|label|"
    "margin|mass-scale|method|model|models|out|peaks|polarity|port|preset|scheduler|sheet|time-bin|trials|workers"
)
_CHOSEN = r"date-order (?:dmy|mdy)|design all|decimal [.,]|group (?:time-blocks|none)|polarity (?:negative|positive)"
_CALLS = {"import": "import_dataset", "classify": "classify_spectra", "model export": "export_model"}

# What stands in quotes is the user's own text, such as a column's name, and stays as it is.
_PARTS = re.compile(
    r"""(?P<quoted>(?<!\w)'[^'\n]*'|"[^"\n]*")"""
    r"|`spms (?P<command>model export|import|classify|audit|tune|replay|sql|app)`"
    r"|(?<![^\s(])(?:"
    r"(?P<accept>--accept [\w-]+(?: --accept [\w-]+)*)"
    r"|(?P<estimators>--model [\w-]+=[\w.]+:[\w.]*\w(?: --model [\w-]+=[\w.]+:[\w.]*\w)*)"
    rf"|--(?P<switch>{_SWITCHES})|--(?P<chosen>{_CHOSEN})|--(?P<valued>{_VALUED})"
    r")(?![\w-])"
)


def in_python(message: str) -> str:
    """For example, --missing-as-zero becomes missing_as_zero=True."""
    return _PARTS.sub(_reworded, message)


def _reworded(found: re.Match[str]) -> str:
    text = found[str(found.lastgroup)]
    words = text.split()
    keyword, values = words[0].replace("-", "_"), words[1::2]
    match found.lastgroup:
        case "command":
            return f"spms.{_CALLS.get(text, text)}()"
        case "accept":
            return f"accept={values!r}"
        case "estimators":
            return f"estimators={dict(value.split('=') for value in values)!r}"
        case "switch":
            return f"{keyword}=True"
        case "chosen":
            return f"{keyword}={values[0]!r}"
        case "valued":
            return f"`{'estimators' if keyword == 'model' else keyword}`"
    return text
