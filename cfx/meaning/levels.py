"""What a category is, as far as its levels tell. The tests take levels as plain words."""

import re

from cfx.table.labels import words_of

MOST = 0.6  # of a column's levels must be of one kind
UNKNOWN = (
    r"(other )?(unknown|missing)|n ?a|nan|null|xna|undisclosed|unspecified|refused|no (data|answer)"
    r"|not (known|available|provided|stated|specified|given|reported)|prefer not to (say|answer)|"
)
SEXES = (
    "male|female|man|woman|men|women|mannlich|weiblich|homme|femme|hombre|mujer|boy|girl|mr|mrs"
    "|miss|masculin[eo]?|fem[ei]nin[eo]?"
)
WED = r"married|unmarried|divorced|widow\w*|husband|wife|verheiratet|geschieden|casad[oa]"
UNWED = (
    "single|separated|cohabiting|partner\\w*|together|alone|ledig|solter[oa]|relative|family|child"
)
RACES = (
    "asian|hispanic|latin[oax]|caucasian|african|native american|indian|eskimo|islander|indigenous"
    "|biracial|multiracial|maori|aboriginal"
)
RELIGIONS = (
    "christian|catholic|protestant|muslim|islam|jewish|hindu|buddhist|sikh|atheist|agnostic"
    "|orthodox|mormon|christianity|judaism|hinduism|buddhism"
)
NATIONS = (
    "argentina|australia|austria|bangladesh|belgium|brazil|bulgaria|cambodia|canada|chile|china"
    "|colombia|croatia|cuba|czechia|denmark|dominican republic|ecuador|egypt|el salvador|england"
    "|ethiopia|finland|france|germany|ghana|greece|guatemala|haiti|honduras|hungary|india|indonesia"
    "|iran|iraq|ireland|israel|italy|jamaica|japan|kenya|korea|malaysia|mexico|morocco|netherlands"
    "|new zealand|nicaragua|nigeria|norway|pakistan|peru|philippines|poland|portugal|romania|russia"
    "|saudi arabia|scotland|singapore|south africa|spain|sweden|switzerland|syria|taiwan|thailand"
    "|turkey|uk|ukraine|united kingdom|united states|usa|venezuela|vietnam|wales"
    "|american|brazilian|british|canadian|chinese|dutch|french|german|indian|irish|italian|mexican"
    "|nigerian|polish|spanish|turkish|citizen|permanent resident"
)
STATES = (
    "alabama|alaska|arizona|arkansas|california|colorado|connecticut|delaware|florida|georgia"
    "|hawaii|idaho|illinois|indiana|iowa|kansas|kentucky|louisiana|maine|maryland|massachusetts"
    "|michigan|minnesota|mississippi|missouri|montana|nebraska|nevada|hampshire|jersey|new mexico"
    "|new york|carolina|dakota|ohio|oklahoma|oregon|pennsylvania|rhode island|tennessee|texas|utah"
    "|vermont|virginia|washington|wisconsin|wyoming"
)
STATE_CODES = (
    "ak|al|ar|az|ca|co|ct|dc|de|fl|ga|hi|ia|id|il|in|ks|ky|la|ma|md|me|mi|mn|mo|ms|mt|nc|nd|ne|nh"
    "|nj|nm|nv|ny|oh|ok|or|pa|ri|sc|sd|tn|tx|ut|va|vt|wa|wi|wv|wy"
)
REGIONS = r"(mid|north|south)? ?(north|south|east|west)(ern)?|midlands|(semi|sub)? ?urban|rural"
CITIES = (
    "amsterdam|bangalore|beijing|berlin|birmingham|boston|chennai|chicago|dallas|delhi|hamburg"
    "|houston|lagos|london|los angeles|madrid|manchester|miami|mumbai|munich|paris|phoenix|pune"
    "|rome|san francisco|seattle|shanghai|sydney|tokyo|toronto|alberta|ontario|quebec"
)
CONTINENTS = "africa|americas?|asia|europe|oceania"
NATION_CODES = "at|au|be|br|ca|ch|cn|de|dk|es|fi|fr|gb|ie|in|it|jp|mx|nl|no|pl|pt|ru|se|tr|uk|us|za"
POSTCODES = r"[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d|\d{5} \d{4}|\d{3}xx"
ADULT_FROM, OLD_FROM = range(16, 31), range(45, 91)  # where bands of age start and end


def is_unknown(level: object) -> bool:
    """Whether it stands for a blank, as "Unknown" and "?" do."""
    is_sign = not words_of(level) and str(level).strip() not in ("?", "")
    return not is_sign and bool(re.fullmatch(UNKNOWN, words_of(level)))


def says_nothing(words: str) -> bool:
    return bool(re.fullmatch(f"{UNKNOWN}|others?|none|u|x|o|diverse|non ?binary", words))


def _share(levels: list[str], words: str) -> float:
    return sum(bool(re.search(rf"\b({words})\b", level)) for level in levels) / len(levels)


def _are(levels: list[str], telling: str, others: str = "") -> bool:
    """Some levels hold a telling word, and most hold that or one of the others."""
    either = f"{telling}|{others}" if others else telling
    return _share(levels, telling) > 0 and _share(levels, either) >= MOST


def are_sexes(levels: list[str]) -> bool:
    return _are(levels, SEXES) or set(levels) in ({"m", "f"}, {"m", "w"})


def are_marital(levels: list[str]) -> bool:
    return _are(levels, WED, UNWED) or set(levels) == set("msdw")


def are_races(levels: list[str]) -> bool:
    if len(levels) < 2 or are_nations(levels):
        return False
    only_these = all(re.fullmatch("(non ?|not )?(white|black)|mixed", its) for its in levels)
    return only_these or _are(levels, RACES, "white|black|mixed")


def are_religions(levels: list[str]) -> bool:
    return _are(levels, RELIGIONS, "religion")


def are_disabilities(levels: list[str]) -> bool:
    return _are(levels, "disability|impairment|not disabled|non disabled", "disabled")


def are_nations(levels: list[str]) -> bool:
    coded = len(levels) > 2 and all(len(its) == 2 for its in levels)
    return _are(levels, NATIONS) or (coded and _share(levels, NATION_CODES) > MOST)


def are_places(levels: list[str]) -> bool:
    coded = len(levels) > 2 and all(re.fullmatch(STATE_CODES, its) for its in levels)
    posted = all(re.fullmatch(POSTCODES, its) for its in levels)
    return coded or posted or _are(levels, f"{STATES}|{REGIONS}|{CITIES}|{CONTINENTS}")


def are_ages(levels: list[str]) -> bool:
    """Words for ages, or bands from about 18 to about 65."""
    if _are(
        levels, "young|youth|middle aged|elderly|millennials?", "old|senior|adult|middle|child|gen"
    ):
        return True
    band = r"(?:under |over |\w+ than )?(\d\d?)(?: (?:to )?\d\d)?(?: \w+){0,2}"
    bands = [re.fullmatch(band, its) for its in levels]
    starts = [int(its[1]) for its in bands if its]
    in_bands = len(starts) == len(levels) > 2 and any(re.search(r"\d .*\d", its) for its in levels)
    # Bands from 0 may be of anything, unless one starts at 18.
    return in_bands and (min(starts) in ADULT_FROM or 18 in starts) and max(starts) in OLD_FROM
