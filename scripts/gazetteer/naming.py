"""The names of each place: gathering them, adding short forms, and dropping the junk."""

import gettext
import re
import tomllib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import pyarrow as pa
from babel import Locale
from everyday import Vocabulary
from opencc import OpenCC

from crossview.geography.gazetteer import NOWHERE
from crossview.geography.spelling import name_key

LANGUAGES = "en de fr es ko ja zh ar cs da el fi he hi hr hu id it nl no pl pt ro ru sv th tr uk vi"
ADDITIONS = tomllib.loads(Path(__file__).with_name("additions.toml").read_text(encoding="utf-8"))
FAMOUS_POPULATION = 400_000
SHORTEST_LATIN_ALIAS = 5  # a shorter one is a word in some language
LONGEST_ALIAS = 40
LARGER_FACTOR = 10
KNOWN_POPULATION = 30_000

# What a name is as good as without: "부산광역시", "東京都", "Provinz Bali".
TOWN_SUFFIX = re.compile(
    "(?<=..)(?:특별자치시|특별시|광역시|시|군|구"
    "|广域市|広域市|特别市|特別市|[市区區町村县縣]| sh?i| gun| ku)$"
)
REGION_SUFFIX = re.compile(
    "(?<=..)(?:특별자치[도시]|특별시|광역시|자치구|지방|제도|[도주현부성시]"
    "|特[别別]自治道|特[别別]行政[区區]|(?:壮族|回族|维吾尔)?自治[区區州]|[广広廣]域市|特[别別]市|大区|地域圏|地方"
    "|[都府県县縣省州市道邦]"
    "| (?:province|prefecture|region|state|county|district|governorate|oblast|do|ken|sheng))$"
)
REGION_PREFIX = re.compile(
    "^(?:provin(?:ce|z|cia)|pr[ae]fe[ck]tur[ae]?|region[e]?|state|estado|etat|canton|kanton|county"
    "|comunidad|community|land) (?:(?:of|del?|di|du|d) )?"
)
UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "Ä": "Ae", "Ö": "Oe", "Ü": "Ue"})
APOSTROPHES = re.compile("['’‘ʻʼ]")
CHINESE = re.compile("[\u4e00-\u9fff]+")
CHINESE_CONVERTERS = [OpenCC("t2s"), OpenCC("s2t")]


@dataclass
class Place:
    """A country, a region, an island or a town. It gives what it lies in by rows of the list."""

    kind: str
    code: str  # that of GeoNames: "KR", "KR.10" or "1838524"
    label: str
    country: int
    region: int = NOWHERE
    island: int = NOWHERE
    city: int = NOWHERE
    population: int = 0  # of a region or a country, that of its towns
    latitude: float = 0.0
    longitude: float = 0.0
    time_zone: str = ""
    county: str = ""
    names: set[str] = field(default_factory=set)  # each is what some language calls it
    aliases: list[str] = field(default_factory=list)  # also codes, nicknames and former names


def add_translations(places: list[Place], sources: Path) -> None:
    """Give the places their names in other languages."""
    by_code = {place.code: place for place in places}
    for language in [*LANGUAGES.split(), "zh_CN", "zh_TW", "nb"]:
        file = sources / f"deb/usr/share/locale/{language}/LC_MESSAGES/geonames.mo"
        if not file.exists():
            continue
        with file.open("rb") as stream:
            catalog = gettext.GNUTranslations(stream)
        for code, place in by_code.items():
            name = catalog.gettext(code)
            if name != code:
                place.names.add(name)
    for language in [*LANGUAGES.split(), "zh_Hant"]:
        for code, name in Locale.parse(language).territories.items():
            if code in by_code and by_code[code].kind == "country":
                by_code[code].names.add(name)
    _add_subdivisions(places, sources)
    for code, names in ADDITIONS["names"].items():
        by_code[code].names.update(names)


def _add_subdivisions(places: list[Place], sources: Path) -> None:
    """CLDR has other codes than GeoNames, so its regions are recognised by their English names."""
    folder = sources / "deb/usr/share/unicode/cldr/common/subdivisions"
    names_by_code = defaultdict(list)
    for language in LANGUAGES.split():  # English is first
        for element in ElementTree.parse(folder / f"{language}.xml").iter("subdivision"):
            names_by_code[element.attrib["type"]].append((element.text or "").rstrip("¹²³"))
    names_by_english = defaultdict(list)
    for code, names in names_by_code.items():
        names_by_english[code[:2].upper(), _short_region(name_key(names[0]))] += names
    for place in places:
        if place.kind == "region":
            for key in {_short_region(name_key(name)) for name in [place.label, *place.names]}:
                place.names.update(names_by_english[place.code[:2], key])


def _short_region(key: str) -> str:
    return REGION_SUFFIX.sub("", REGION_PREFIX.sub("", key))


def _keys_of(name: str, kind: str) -> set[str]:
    """Return the keys of the ways in which a name is typed."""
    name = re.sub(r" ?[(（].*", "", name)
    spellings = {name, name.translate(UMLAUTS), APOSTROPHES.sub("", name)}
    if CHINESE.fullmatch(name):
        spellings.update(converter.convert(name) for converter in CHINESE_CONVERTERS)
    keys = {name_key(spelling) for spelling in spellings}
    if kind == "town":
        keys |= {TOWN_SUFFIX.sub("", key) for key in keys}
    elif kind == "region":
        keys |= {_short_region(key) for key in keys}
    return {key for key in keys if len(key) > 1 and not key.isdigit()}


def _is_junk(alias: str) -> bool:
    """Tell whether an alias is a code, or another script put into Latin letters by a machine."""
    if len(alias) > LONGEST_ALIAS or re.search(r"[\d,/]", alias):
        return True
    return alias[:1].islower() or (alias.isupper() and alias.isascii())


def _is_misleading(key: str, place: Place, vocabulary: Vocabulary) -> bool:
    """Tell whether a name is mostly typed as a word. Indonesian has "AS" for the US."""
    if key in name_key(place.label).split():
        return False
    if key.isascii() and len(key) <= 2:
        return True
    return place.kind == "country" and key in vocabulary.english


def name_rows(places: list[Place], vocabulary: Vocabulary) -> pa.Table:
    """Return a row for each name of each place, sorted by key."""
    rows_by_key = defaultdict(set)
    for row, place in enumerate(places):
        rows_by_key[name_key(place.label)].add(row)
        for name in {place.label, *place.names}:
            is_chosen = name in ADDITIONS["names"].get(place.code, [])
            for key in _keys_of(name, place.kind):
                if is_chosen or not _is_misleading(key, place, vocabulary):
                    rows_by_key[key].add(row)
    largest_by_key = {
        key: max((places[row] for row in rows), key=lambda place: place.population)
        for key, rows in rows_by_key.items()
    }

    for row, place in enumerate(places):
        for alias in place.aliases:
            if _is_junk(alias):
                continue
            for key in _keys_of(alias, place.kind):
                is_borrowed = _is_borrowed(key, place, largest_by_key.get(key))
                is_nickname = all(word in vocabulary.english for word in key.split())
                is_short = key.isascii() and len(key) < SHORTEST_LATIN_ALIAS
                if not (is_borrowed or is_nickname or is_short):
                    rows_by_key[key].add(row)

    columns = defaultdict(list)
    for key, rows in sorted(rows_by_key.items()):
        is_ordinary = _is_ordinary(key, [places[row] for row in rows], vocabulary)
        for row in sorted(rows):
            columns["key"].append(key)
            columns["place"].append(row)
            columns["is_ordinary_word"].append(is_ordinary)
    schema = pa.schema({"key": pa.string(), "place": pa.int32(), "is_ordinary_word": pa.bool_()})
    return pa.table(dict(columns), schema)


def _is_borrowed(key: str, place: Place, owner: Place | None) -> bool:
    """Tell whether an alias is rather another place's name: Dayton was once called Venice."""
    if owner is None or owner.region == place.region:
        return False
    if key.isascii() and key not in name_key(place.label):
        return owner.population >= KNOWN_POPULATION
    return owner.population > max(LARGER_FACTOR * place.population, FAMOUS_POPULATION)


def _is_ordinary(key: str, bearers: list[Place], vocabulary: Vocabulary) -> bool:
    """Tell whether a name is also a word. That of a famous place has to be a common one."""
    if key in ADDITIONS["only_names"]:
        return False
    if key in ADDITIONS["also_words"] or key in vocabulary.sure_words:
        return True
    if key.isascii() and len(key) <= 2:
        return True
    for place in bearers:
        is_large_town = place.kind == "town" and place.population >= FAMOUS_POPULATION
        if place.kind == "country" or is_large_town:
            return False
    words = key.split()
    if len(words) == 1:
        return key in vocabulary.words
    is_only_of_towns = all(place.kind == "town" for place in bearers)
    return is_only_of_towns and all(word in vocabulary.sure_words for word in words)  # "White Rock"
