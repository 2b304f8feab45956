"""Write the names of months and weekdays, and words such as "yesterday", for the query parser.

They come from the Unicode CLDR, as the dateparser library has gathered and extended them. Its own
parser is not used, because it finds dates in "a dog sat on a mat", knows no seasons, and takes a
quarter of a second to start. Run this after `pip install dateparser`.
"""

import importlib
import json
from pathlib import Path
from typing import Any

TARGET = Path(__file__).parents[1] / "src/crossview/understanding/calendar.json"
LANGUAGES = ["en", "de", "fr", "es", "ko", "ja", "zh"]
# The others write a month as a number with a mark, which the parser reads by itself.
LANGUAGES_THAT_NAME_MONTHS = ["en", "de", "fr", "es"]

MONTHS = "january february march april may june july august september october november december"
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
UNITS = ["year", "month", "week", "day"]
MOST_UNITS_AGO = 2
SHORTEST_MONTH_LETTERS = 3


def words_of(language: str) -> dict[str, list[str]]:
    """Return one language's phrases by their meaning, such as "month:7" or "year_ago:1"."""
    module = importlib.import_module(f"dateparser.data.date_translation_data.{language}")
    data: dict[str, Any] = module.info
    words = {}
    if language in LANGUAGES_THAT_NAME_MONTHS:
        for number, month in enumerate(MONTHS.split(), start=1):
            names = [name for name in data[month] if len(name) >= SHORTEST_MONTH_LETTERS]
            short_names = [name for name in names if is_abbreviation(name, names)]
            words[f"month:{number}"] = [name for name in names if name not in short_names]
            words[f"short_month:{number}"] = short_names
    for number, weekday in enumerate(WEEKDAYS.split()):
        names = [name for name in data[weekday] if name == name.lower() and name.isalpha()]
        words[f"weekday:{number}"] = [name for name in names if not is_abbreviation(name, names)]
    for unit in UNITS:
        for count in range(MOST_UNITS_AGO + 1):
            words[f"{unit}_ago:{count}"] = data["relative-type"].get(f"{count} {unit} ago", [])
    return {meaning: phrases for meaning, phrases in words.items() if phrases}


def is_abbreviation(name: str, names: list[str]) -> bool:
    """Tell whether a name is the start of a longer one, or a single character."""
    name = name.lower()
    return len(name) == 1 or any(other != name and other.startswith(name) for other in names)


def main() -> None:
    words = {language: words_of(language) for language in LANGUAGES}
    TARGET.write_text(json.dumps(words, ensure_ascii=False, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()
