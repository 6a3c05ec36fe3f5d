"""The order of a category's levels, where their words or numbers give one."""

import re
from collections.abc import Sequence

from cfx.meaning.levels import is_unknown
from cfx.meaning.personal import AMOUNTS
from cfx.meaning.timing import SERVED
from cfx.table.labels import words_of
from cfx.table.schema import Feature

EDUCATION = re.compile(r"educ(?!\w* loan)|\bdegree\b|qualification|schooling")
# Each scale has its lowest rung first. A level stands on the rung whose match is longest.
SCHOOLING = (
    r"none|no (formal )?(education|schooling|degree)|preschool|illiterate|uneducated",
    r"primary|elementary|basic|^\d+th( \d+th)?$|1st 4th|^school$|(less than|below|no) high school",
    r"lower secondary|2n cycle|middle school|some high school",
    r"high ?school|hs( grad)?|secondary|ged|not graduate|below college",
    r"some college|vocational|incomplete higher|professional course",
    r"assoc\w*|college|diploma",
    r"under ?graduate",
    r"bachelor\w*|university|graduat(e|ion)|tertiary|higher education|^degree$|^b ?(sc|a)$",
    r"master\w*|post ?graduate|graduate school|mba|^m ?(sc|a)$",
    r"prof school|professional",
    r"doctor\w*|ph ?d|academic degree",
)
SCALES = (
    ("none", "very low", "low|little|small", "medium|moderate|mid", "high|large", "very high"),
    ("very (bad|poor)", "bad|poor", "fair|average|standard", "good", "very good", "excellent"),
    ("never|no", "rarely", "sometimes", "often|frequently", "always"),
)
UNPLACED_SHARE = 0.25  # of the levels may fit no rung, and are then left out of the order
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_BELOW = re.compile(r"^\W*(<|≤|under|less than|below|up to)", re.IGNORECASE)


def order_of_gains(feature: Feature) -> list[int] | None:
    """For an education or time served: its levels' codes, lowest first, or none for a number."""
    words = words_of(feature.name)
    if not (EDUCATION.search(words) or SERVED.search(words)) or re.search(
        rf"\b({AMOUNTS})\b", words
    ):
        return None
    if feature.levels:
        return evident_order(feature)
    return [] if feature.high - feature.low > 1 and feature.low >= 0 else None


def evident_order(feature: Feature) -> list[int] | None:
    """The levels' codes, lowest first, without those that stand for a blank."""
    scales = (SCHOOLING,) * bool(EDUCATION.search(words_of(feature.name))) + SCALES
    return next(filter(None, (_on_scale(feature, its) for its in scales)), _by_numbers(feature))


def _known(feature: Feature) -> dict[int, str]:
    texts = enumerate(map(str, feature.levels))
    return {code: its for code, its in texts if not is_unknown(its) and "other" not in its.lower()}


def _on_scale(feature: Feature, scale: Sequence[str]) -> list[int] | None:
    ranks, known = {}, _known(feature)
    for code, level in known.items():
        found = (re.search(rf"\b({rung})\b", words_of(level)) for rung in scale)
        if matches := [(len(its[0]), rank) for rank, its in enumerate(found) if its]:
            ranks[code] = max(matches)[1], [float(its) for its in _NUMBER.findall(level)]
    rungs = {rank for rank, _ in ranks.values()}
    fits = len(rungs) > 1 and len(known) - len(ranks) < UNPLACED_SHARE * len(known)
    return sorted(ranks, key=ranks.__getitem__) if fits else None


def _by_numbers(feature: Feature) -> list[int] | None:
    """Bands such as "<1", "1 to 4" and "4+". One level with no number, such as "none", is first."""
    keys = {
        code: (
            [float(its) for its in _NUMBER.findall(level.replace(",", ""))[:1]],
            not _BELOW.match(level),
        )
        for code, level in _known(feature).items()
        if isinstance(feature.levels[code], str)
    }
    numbered = [code for code, (numbers, _) in keys.items() if numbers]
    is_band = any(re.search(r"[<>+≤≥]|\d ?(-|to) ?\d", feature.levels[code]) for code in numbered)
    enough = len(numbered) >= max(len(keys) - 1, 3)
    return sorted(keys, key=keys.__getitem__) if is_band and enough else None
