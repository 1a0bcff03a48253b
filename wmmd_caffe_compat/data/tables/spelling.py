"""How people spell empty cells and numbers. The patterns suit both `re` and Arrow."""

import re
import unicodedata
from collections.abc import Iterable

# In lower case.
EMPTY = ("", "na", "n/a", "n.a.", "#n/a", "nan", "<na>", "nat", "null", "\\n", "?")
NO_NUMBER = (*EMPTY, *"none nil missing unknown - -- – — . #div/0! #value! #num! #ref!".split())

PLAIN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
ORNAMENTS = "[$€£¥₹%]|^'|^[<>≤≥~]=?|\\+$|\\b(?:USD|EUR|GBP|CHF)\\b"
SPACED = "[-+]?\\d{1,3}(?:[ '’\u00a0\u202f]\\d{3})+(?:[.,]\\d+)?"
SPACES = "[ '’\u00a0\u202f]"
# By decimal mark. 1,234 and 1.234 fit both.
WITH_MARK = {
    ".": rf"{PLAIN}|[-+]?[1-9]\d{{0,2}}(?:(?:,\d\d)*,\d{{3}})+(?:\.\d*)?",
    ",": r"[-+]?(?:\d+|\d*,\d+|[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?)(?:[eE][-+]?\d+)?",
}


FULL_WIDTH = "[\uff01-\uff5e]"  # digits and letters as East Asian keyboards type them
_NARROWED = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


def narrowed(text: str) -> str:
    return text.translate(_NARROWED)


def _marks(cell: str) -> list[str]:
    """The decimal marks under which the cell is a number."""
    bare = re.sub(SPACES, "", re.sub(ORNAMENTS, "", narrowed(cell))).replace("−", "-").strip("()")
    return [mark for mark, pattern in WITH_MARK.items() if re.fullmatch(pattern, bare, re.ASCII)]


def is_number(cell: str) -> bool:
    return bool(_marks(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that the cells show, if they show just one."""
    shown = {marks[0] for marks in map(_marks, set(cells)) if len(marks) == 1}
    return shown.pop() if len(shown) == 1 else None


def tidy(text: object) -> str:
    """Without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", str(text)).strip("\ufeff\u200b").split())


def loosely(name: str) -> str:
    """What stays of a column's name when somebody types it again."""
    return re.sub(r"[\s_-]+", " ", narrowed(tidy(name)).casefold())


def canonical(value: object) -> str:
    """One spelling for 1, 1.0 and "1.0". Leading zeros stay, since 007 is a name."""
    text = tidy(value)
    whole = re.fullmatch(r"([-+]?\d+)[.,]0{1,2}|([-+]?\d+)\.0+", text)
    if not whole and re.fullmatch(r"-?\d\.\d+e[-+]\d\d", text) and float(text).is_integer():
        return str(int(float(text)))  # as numpy.savetxt writes labels
    return whole[1] or whole[2] if whole else text
