"""Which features say who a person is or where they live."""

import re
from typing import NamedTuple

import numpy as np

from cfx.meaning import levels
from cfx.meaning.flags import are_exclusive, endings, flag_families, is_flag
from cfx.table.labels import words_of
from cfx.table.schema import Schema

SEX, AGE, RACE, MARRIAGE = "sex", "age", "race", "marital status"
NATIONALITY, RELIGION, DISABILITY = "nationality", "religion", "disability"
DEPENDANTS, PLACE = "dependants", "place"

# Patterns match a name's lower-case words. A short word may be run together with these.
_BEFORE = (
    r"\b(?:cust|customer|client|applicant|borrower|person|patient|emp|employee|user|member|driver"
    r"|driv|drv|owner|holder|insured|student|home|addr|address|is|has|num|no|n|nb|noof|numberof)?"
)
_AFTER = r"(?:code|cd|cat|category|group|grp|band|bin|range|name|id|flag|type|status|years|yrs)?\b"


def _short(words: str) -> str:
    return f"{_BEFORE}(?:{words}){_AFTER}"


NAMES = {
    SEX: r"gende?r|geschlecht|geslacht|"
    + _short("sex|sexe|sexo|sesso|sexvar|gndr|genero|male|female|woman"),
    AGE: r"birth(?! ?(weight|rate|place|country|control|day \w))|geburt|senior ?citizen"
    r"|^(is )?senior$|^ridage|^ageg\b|"
    + _short("age|age[ap]|agein|alter|edad|idade|leeftijd|wiek|dob|yob|born|years old"),
    RACE: r"ethnic|hispanic|^ridreth|^rac \d|skin (colou?r|tone)|"
    + _short("race|racial|raza|caste|latino|indigenous|minority"),
    MARRIAGE: r"marital|marri(ed|age)|divorce|widow|(family|civil|relationship) ?stat"
    r"|familienstand|e(stado|tat) ?civil|^(has |is )?(partner|spouse)$|^m(ar)? ?stat(us)?$",
    NATIONALITY: r"nationali[td]|nacionalidad|citizen|staatsang|immigra|foreigner|birth ?place"
    r"|foreign ?(worker|national)|national ?origin|native ?(country|language)|mother ?tongue"
    r"|^(nation|nativity|pobp)$",
    RELIGION: r"\brelig|religio|konfession|(?<!good )\b(faith|creed)\b",
    DISABILITY: r"disabilit|handicap|behinder|impairment|^(is |veteran )?(disabled|blind|deaf)$",
    DEPENDANTS: r"(?<!in)depend[ae]nt|children|pregnan|(family|fam|household) ?(size|members)"
    r"|\b(kid|teen)s? ?(at )?home|\bkids(lt|ge|driv)|people liable|^(sib ?sp|parch|famsize)$"
    r"|[mp]aternity|parental leave|" + _short("childs?|kids|kinder|hijos|enfants|preg"),
    PLACE: r"(post|postal|zip|area|pin) ?code|postleitzahl|geograph|neighbou?rhood|bundesland"
    r"|municipality|census tract|^(home )?address$|^(area|puma|msa)$"
    r"|\b(residen\w+|addr|address|home|billing|us|customer|cust|client|borrower|property) ?state\b"
    r"|^state( ?(code|name|abbr|id|of residence))?( \d+)?$|(property|residen\w+) area|"
    + _short(
        "zip|postal|plz|region|country|county|city|town|province|district|borough|canton"
        "|prefecture|territory|location|urban|rural|latitude|longitude|lat|lon|lng|pais|ciudad"
        "|suburb|cntry|ctry"
    ),
}
# A name with one of these is about something else, as `account_age` and `child_benefit` are.
THINGS = (
    "account|acct|car|vehicle|veh|auto|house|housing|building|property|roof|credit|loan|file|trade"
    "|card|line|device|product|item|company|firm|business|equipment|machine|domain|policy|ticket"
    "|stock|inventory|invoice|debt|oldest|newest|average|avg"
    "|home|phone|contract|subscription|membership|claim|lead|app|website|password|bond|ship|tire"
)
AMOUNTS = (
    "income|salary|amount|amt|balance|fees?|costs?|tax|price|payments?|spend|spending|support"
    "|benefits?|allowance|expenses?|insurance|care|sales|mpg|calls|minutes|visits|purchases"
    "|cover|charges?|limit|discount|products|trips|miles|km|distance|seat|offer"
)
OTHERWISE = dict.fromkeys(NAMES, rf"\b({AMOUNTS})\b") | {
    AGE: rf"\b({THINGS})s?\b",
    PLACE: rf"(?<!median )(?<!mean )\b({AMOUNTS}|years|months|time|sharing|set)\b(?! region)",
    RACE: rf"\b({AMOUNTS}|time)\b",
}
_OWNED_BY_A_PERSON = r"holder|owner|driver|applicant|customer|borrower|insured|birth|\bat\b"
BY_LEVELS = {
    SEX: levels.are_sexes,
    MARRIAGE: levels.are_marital,
    RACE: levels.are_races,
    RELIGION: levels.are_religions,
    DISABILITY: levels.are_disabilities,
    NATIONALITY: levels.are_nations,
    PLACE: levels.are_places,
    AGE: levels.are_ages,
}
# With one of these in its name, a column's levels only look personal, as "Italian" or "20-29" do.
NOT_BY_LEVELS = re.compile(
    r"cuisine|food|course|carrier|airline|ticket|cycle|\bdays?\b|hours|\b(ltv|bmi|degree|plan)\b"
    r"|(?<!skin )colou?r|facing|department"
)
LONE_LEVELS = {
    RACE: r"\b(caucasian|african american|asian)$|^(is )?(black|(non ?)?white|hisp)$",
    MARRIAGE: r"^(is )?single$|\b(husband|wife)$",
    RELIGION: rf"\b({levels.RELIGIONS})$",
}


class Trait(NamedTuple):
    name: str  # of its column, or what its one-hot columns' names start with
    kind: str
    features: tuple[int, ...]


def personal_traits(schema: Schema, rows: np.ndarray) -> list[Trait]:
    traits, taken = [], set[int]()
    for name, members in flag_families(schema).items():
        own = list(members.values()) if are_exclusive(rows, list(members)) else []
        kind = _kind_of(name, own)
        if kind and not taken & set(members):
            traits.append(Trait(name, kind, tuple(members)))
            taken.update(members)
    names = [words_of(name) for name in schema.names]
    for j, feature in enumerate(schema.features):
        if j in taken or not feature.columns:
            continue
        shown = feature.levels if len(feature.columns) == 1 else endings(feature.columns)
        kind = _kind_of(feature.name, [str(level) for level in shown])
        if is_flag(schema, j):  # one column may be all that is left of a one-hot block
            kind = kind or next(
                (k for k, its in LONE_LEVELS.items() if re.search(its, names[j])), ""
            )
        if kind or (names[j] == "long" and "lat" in names):
            traits.append(Trait(str(feature.name), kind or PLACE, (j,)))
    return sorted(traits, key=lambda trait: trait.features)


def _kind_of(name: object, own: list[str]) -> str:
    by_levels = "" if NOT_BY_LEVELS.search(words_of(name)) else kind_by_levels(own)
    return by_levels or kind_by_name(name)


def kind_by_name(name: object) -> str:
    words = re.sub(r"(?<=[a-z])(?=\d)", " ", words_of(name))
    for kind, pattern in NAMES.items():
        excused = kind == AGE and re.search(_OWNED_BY_A_PERSON, words)
        if re.search(pattern, words) and (excused or not re.search(OTHERWISE[kind], words)):
            return kind
    return ""


def kind_by_levels(own: list[str]) -> str:
    known = [words for words in map(words_of, own) if not levels.says_nothing(words)]
    return next((kind for kind, test in BY_LEVELS.items() if known and test(known)), "")
