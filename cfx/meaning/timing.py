"""What a column's name says of time."""

import math
import re
from collections.abc import Mapping
from typing import Any

from cfx.meaning.personal import AGE, kind_by_name
from cfx.table.labels import words_of
from cfx.table.schema import Schema

MONTHS_IN = {"day": 12 / 365, "week": 12 / 52, "month": 1.0, "quarter": 3.0, "year": 12.0}
USUAL_UNIT = "month"
NAMES = {
    "month": r"\b(months?|mths?|mos?)\b|\bm (since|in file)",
    "year": r"\b(years?|yrs?)\b",
    "day": r"\bdays?\b",
    "week": r"\b(weeks?|wks?)\b",
    "quarter": r"\bquarters?\b",
}
# Time that a person has put in, and time since an event, which a new event may set back.
_SPAN = r"(years?|yrs?|months?|mths?|m|days|time|length|duration)"
_POST = (
    "job|company|employer|employment|employee|service|work|role|position|post|firm|team|manager"
    "|business|industry|profession|experience|school|schooling|address|residence|home|city|country"
    "|bank|book|file|customer|client|member|membership|us"
)
SERVED = re.compile(
    r"^(?!.*\b(loan|term|per|last)\b).*?("
    r"tenure|seniority|(work|job|professional) experience|^experience$|\bemp length"
    rf"|\b{_SPAN} (at|in|on|with|of|as) ((curr|current|present|same|the|work|a) )?({_POST})\b"
    rf"|\b{_SPAN} (worked|employed|married|experience|service)"
    r"|\b(work|working|employment|employed|service|residence|experience|history) "
    rf"(?!days){_SPAN}\b)"
)
SINCE = re.compile(r"\b(since|sin|recency)\b|\b(account|credit|file|trade)s? age\b|\bage of\b")
WINDOW = re.compile(r"\b(last|past|per|prior) (\d+ ?)?[a-z]+")  # over which something is counted
SAME_WITHIN = 0.1  # 30 days are a month, and so are 4 weeks


def unit_of(name: object) -> str:
    """Empty where the name does not say."""
    words = WINDOW.sub("", words_of(name))
    named = (unit for unit, pattern in NAMES.items() if re.search(pattern, words))
    return next(named, "year" if kind_by_name(name) == AGE else "")


def about_the_wait(schema: Schema, clocks: Mapping[int, float]) -> dict[str, Any]:
    """Its name as a feature, its clocks, and the unit that their names and rates agree on."""
    if schema.wait is None:
        return {}
    lengths = [
        abs(rate) * MONTHS_IN[its]
        for j, rate in clocks.items()
        if (its := unit_of(schema.names[j]))
    ]
    fitting = [
        unit
        for unit, months in MONTHS_IN.items()
        if all(math.isclose(length, months, rel_tol=SAME_WITHIN) for length in lengths)
    ]
    unit = USUAL_UNIT if not lengths else fitting[0] if fitting else "period"
    return {
        "name": str(schema.names[schema.wait]),
        "unit": f"{unit}s",
        "clocks": [str(schema.names[j]) for j in clocks],
    }
