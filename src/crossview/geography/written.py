"""Recognising places in what was written about files: in addresses, folders and captions."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossview.geography.gazetteer import NOWHERE, everyday_words, gazetteer, place_names
from crossview.geography.spelling import RUN_ON, name_key

_WELL_KNOWN_POPULATION = 100_000
_LONGEST_NAME_WORDS = 5
_LONGEST_NAME_CHARACTERS = 11
_KATAKANA = "\u30a1-\u30fa\u30fc"
_RUN = re.compile(f"[{_KATAKANA}]+|[\uac00-\ud7a3]+|(?:(?![{_KATAKANA}\uac00-\ud7a3])[{RUN_ON}])+")
_NOT_IN_WORDS = re.compile(rf"[\d{RUN_ON}]+")
_BETWEEN_TITLES = re.compile(r"[/\\|,]")
_MAKES_ANOTHER_PLACE = ("new", "nueva", "nuevo", "nouvelle")  # New Mexico is not in Mexico


def is_everyday_phrase(key: str) -> bool:
    """Tell whether a key has only everyday words, as "old town" has."""
    return all(word in everyday_words() or word.isdigit() for word in key.split())


# Addresses


def places_in_addresses(addresses: Sequence[tuple[str, int]]) -> list[set[int]]:
    """Return the places that each address names, and all that those lie in.

    An address is a text such as "Roma, Italia", with the country of the file's position or NOWHERE.
    """
    keys_by_address = [[name_key(part) for part in text.split(",")] for text, _ in addresses]
    all_keys = pa.array({key for keys in keys_by_address for key in keys}, pa.string())
    names = place_names().filter(pc.is_in(place_names()["key"], all_keys))
    bearers = defaultdict(list)
    ordinary_keys = set()
    for name in names.to_pylist():
        bearers[name["key"]].append(name["place"])
        if name["is_ordinary_word"]:
            ordinary_keys.add(name["key"])
    return [
        _resolve(keys, country, bearers, ordinary_keys)
        for keys, (_, country) in zip(keys_by_address, addresses)
    ]


def _resolve(
    keys: list[str], country: int, bearers: dict[str, list[int]], ordinary_keys: set[str]
) -> set[int]:
    """Read an address from its end. Each part is the likeliest place within those that follow."""
    world = gazetteer()
    parts = [_candidates(key, bearers[key]) for key in keys]
    if country == NOWHERE:
        is_only_words = all(key in ordinary_keys for key, part in zip(keys, parts) if part)
        country = _likeliest_country(parts, is_only_words)
    places = {country} - {NOWHERE}
    for part in reversed(parts):
        candidates = [place for place in part if world.countries[place] == country]
        if not candidates:
            continue
        best = _likeliest_within(candidates, places)
        has_region = any(world.regions[place] == place for place in places)
        if has_region and world.regions[best] not in places:  # a namesake elsewhere in the country
            continue
        places |= world.with_parents(best)
        if part is parts[0]:  # "New York, USA" may be the city, as tags do not repeat a name
            places.update(place for place in candidates if world.regions[place] == best)
    return places


def _candidates(key: str, places: list[int]) -> list[int]:
    """Two letters are a country or a state's code: "New Orleans, LA" is not in Los Angeles."""
    if key.isascii() and len(key) <= 2:
        return [place for place in places if gazetteer().countries[place] == place]
    return places


def _likeliest_country(parts: list[list[int]], is_only_words: bool) -> int:
    """Return the country that fits the most parts, so "Tbilisi, Georgia" is not in America."""
    world = gazetteer()
    part_counts = Counter(country for part in parts for country in set(world.countries[part]))
    candidates = [place for part in parts for place in part]
    if not candidates:
        return NOWHERE

    def rank(place: int) -> tuple[int, bool, int]:
        country = world.countries[place]
        return part_counts[country], place == country, world.populations[place]

    best = max(candidates, key=rank)
    part_count, is_country, population = rank(best)
    is_obscure = part_count == 1 and not is_country and population < _WELL_KNOWN_POPULATION
    if is_obscure and is_only_words:  # "Home" and "Garden" are towns too
        return NOWHERE
    return int(world.countries[best])


def _likeliest_within(candidates: list[int], known: set[int]) -> int:
    """Choose among the places of one name the largest of those that lie in the known ones."""
    world = gazetteer()

    def rank(place: int) -> tuple[bool, bool, int]:
        is_country = world.countries[place] == place
        is_in_region = world.regions[place] in known and place not in known
        return is_in_region, is_country, world.populations[place]

    return max(candidates, key=rank)


# Folders, keywords and captions


class NameFinder:
    """Finds the names of some places in texts.

    A name that is also a word counts only as a whole title with a capital: in the folder
    "2019 Nice", but not in "Nice try" or as the keyword "turkey".
    """

    def __init__(self, names: pa.Table, people: Sequence[str]) -> None:
        """`names` are rows of `place_names`, the largest place first. No person is a place."""
        personal_keys = {word for person in people for word in name_key(person).split()}
        self._bearers: dict[str, list[int]] = defaultdict(list)
        for key, place in zip(names["key"].to_pylist(), names["place"].to_pylist()):
            if key not in personal_keys:
                self._bearers[key].append(place)
        self._ordinary_keys = set(names["key"].filter(names["is_ordinary_word"]).to_pylist())
        self._first_words = {key.partition(" ")[0] for key in self._bearers}

    def places_in(self, texts: pa.Array) -> list[set[int]]:
        """Return the places that each text names, and all that those lie in."""
        nothing: set[int] = set()
        places_by_text = [nothing] * len(texts)
        places_by_key: dict[str, set[int]] = {}
        numbers = self._worth_reading(texts)
        for number, text in zip(numbers.tolist(), texts.take(numbers).to_pylist()):
            for key in self._keys_in(text):
                if key not in places_by_key:
                    places_by_key[key] = self._places_named(key)
                places_by_text[number] = places_by_text[number] | places_by_key[key]
        return places_by_text

    def _worth_reading(self, texts: pa.Array) -> np.ndarray:
        """Return the numbers of the texts that may hold a name. Most captions in ASCII cannot."""
        words = pc.split_pattern_regex(pc.ascii_lower(texts), "[^a-z]+")
        longest_words = {max(key.split()[::-1], key=len) for key in self._bearers}
        is_of_name = pc.is_in(words.flatten(), pa.array(longest_words, texts.type))
        with_names = words.value_parent_indices().filter(is_of_name).to_numpy()
        beyond_ascii = pc.indices_nonzero(pc.invert(pc.string_is_ascii(texts))).to_numpy()
        return np.union1d(with_names, beyond_ascii.astype(int))

    def _keys_in(self, text: str) -> Iterator[str]:
        for title in _BETWEEN_TITLES.split(text):
            key = name_key(title)
            whole = " ".join(re.sub(r"\d+[년월일年月日]?", " ", key).split())
            if whole in self._bearers and not title.islower():
                yield whole
                continue
            keys = list(self._keys_in_words(_NOT_IN_WORDS.sub(" ", key).split()))
            if not key.isascii():
                for run in _RUN.findall(" ".join(name_key(word) for word in title.split())):
                    keys += self._keys_in_run(run)
            yield from (key for key in keys if key not in self._ordinary_keys)

    def _keys_in_words(self, words: list[str]) -> Iterator[str]:
        start = 0
        while start < len(words):
            length = 1
            follows_new = start > 0 and words[start - 1] in _MAKES_ANOTHER_PLACE
            if words[start] in self._first_words and not follows_new:
                for count in range(_LONGEST_NAME_WORDS, 0, -1):
                    key = " ".join(words[start : start + count])
                    if key in self._bearers:
                        yield key
                        length = count
                        break
            start += length

    def _keys_in_run(self, run: str) -> Iterator[str]:
        """A run of katakana is one word, and a Korean word begins with its noun.

        Among Chinese characters, a name may stand anywhere.
        """
        if re.match(f"[{_KATAKANA}]", run):
            if run in self._bearers:
                yield run
            return
        last_start = 0 if run >= "\uac00" else len(run)
        start = 0
        while start <= last_start:
            ends = range(min(start + _LONGEST_NAME_CHARACTERS, len(run)), start + 1, -1)
            key = next((run[start:end] for end in ends if run[start:end] in self._bearers), "")
            if key:
                yield key
            start += len(key) or 1

    def _places_named(self, key: str) -> set[int]:
        """Return the largest place of a name, its namesakes within it, and what they lie in."""
        world = gazetteer()
        largest = self._bearers[key][0]
        places = set()
        for place in self._bearers[key]:
            if largest in world.with_parents(place):  # the state and the city of New York
                places |= world.with_parents(place)
        return places
