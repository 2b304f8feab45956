"""Label lists, and the prompts that turn a label into sentences."""

import contextlib
import json
import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from crossview.data.rows import UNKNOWN_LANGUAGE, language_code
from crossview.data.tables import read_table, read_text
from crossview.errors import UsageError
from crossview.storage import PathLike, absolute

MAX_LABELS = 50_000

PROMPTS = {
    "en": ["{}", "a photo of {}", "a close-up photo of {}"],
    "ko": ["{}", "{} 사진", "가까이서 찍은 {} 사진"],
    "zh": ["{}", "一张{}的照片", "{}的特写照片"],
    "ja": ["{}", "{}の写真", "{}のアップの写真"],
    "de": ["{}", "ein Foto von {}", "eine Nahaufnahme von {}"],
    "fr": ["{}", "une photo de {}", "un gros plan de {}"],
    "es": ["{}", "una foto de {}", "un primer plano de {}"],
    "cs": ["{}", "na fotografii je {}", "{} zblízka"],
    "ru": ["{}", "на фото {}", "{} крупным планом"],
}
_SCRIPTS = {"HANGUL": "ko", "HIRAGANA": "ja", "KATAKANA": "ja", "CJK": "zh", "LATIN": "en"}


@dataclass(frozen=True)
class Label:
    label: str
    names: dict[str, str] = field(default_factory=dict)  # by language

    def prompts(self, lang: str = UNKNOWN_LANGUAGE) -> list[str]:
        """Sentences for its name in one language."""
        return prompts_for(self.names.get(lang, self.label), lang)

    def all_prompts(self, lang: str = UNKNOWN_LANGUAGE) -> list[str]:
        """Sentences for the label itself, which is in that language, and for each of its names."""
        named = [sentence for other in self.names for sentence in self.prompts(other)]
        return list(dict.fromkeys([*prompts_for(self.label, lang), *named]))


def tidy_label(name: str) -> str:
    """Labels that look the same are the same."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\0", "").split())


def prompts_for(name: str, lang: str = UNKNOWN_LANGUAGE) -> list[str]:
    """With no language given, the script decides. A language without prompts gets the bare name."""
    if lang == UNKNOWN_LANGUAGE:
        scripts = {
            unicodedata.name(letter, " ").split(" ")[0]
            for letter in unicodedata.normalize("NFKC", name)
        }
        lang = next((code for script, code in _SCRIPTS.items() if script in scripts), lang)
    return [prompt.format(name) for prompt in PROMPTS.get(lang, ["{}"])]


def read_labels(given: PathLike | Sequence[str]) -> list[Label]:
    """From a list, a comma-separated string, a file with a label a line, or a table with a `label` column."""
    if not isinstance(given, str | os.PathLike):
        labels = [Label(name) for name in _tidy(given)]
    elif os.path.isfile(os.path.expanduser(given)):
        labels = _from_file(absolute(given))
    elif not isinstance(given, str) or re.fullmatch(
        r"[^,]*\.(txt|csv|tsv|jsonl?)", given, re.IGNORECASE
    ):
        raise UsageError(f"There is no file {given}.")
    else:
        labels = [Label(name) for name in _split(given)]
    labels = list({label.label: label for label in labels}.values())
    if not 2 <= len(labels) <= MAX_LABELS:
        raise UsageError(
            f"Give from 2 to {MAX_LABELS:,} labels to choose among, not {len(labels):,}."
        )
    return labels


def _from_file(path: Path) -> list[Label]:
    lines = _tidy((text := read_text(path)).splitlines())
    if path.suffix.lower() == ".json" and text.lstrip().startswith("["):
        return [Label(name) for name in _json_names(path, text)]
    # In a plain list, "label" further down is a label like any other.
    is_plain = path.suffix.lower() == ".txt" and {"label", "labels"} & set(
        map(str.lower, lines[1:])
    )
    records = None if is_plain else read_table(path, ["label", "labels"])
    if records is None:
        return [Label(name) for name in _listed_names(path, text)]
    labels = []
    for line, cells in records:
        if (label := cells.get("label", cells.get("labels"))) is None:
            raise UsageError(f"{path}, line {line}: the label is empty.")
        names = {
            language_code(column): tidy_label(str(name))
            for column, name in sorted(cells.items())
            # Digits under "id" or "no" number the rows; they are not Indonesian or Norwegian.
            if re.fullmatch(r"[a-z]{2}", language_code(column))
            and not (
                str(name).isdigit() or (column in ("id", "no") and re.search(r"\d", str(name)))
            )
        }
        labels.append(Label(tidy_label(str(label)), names))
    return labels


def _json_names(path: Path, text: str) -> list[str]:
    with contextlib.suppress(ValueError, TypeError):
        return _tidy(json.loads(text))
    raise UsageError(f"{path} has to be a JSON list of strings.")


def _listed_names(path: Path, text: str) -> list[str]:
    lines = [
        line.strip() for line in text.splitlines() if line.strip() and not line.startswith("```")
    ]
    if len(lines) == 1:
        return _split(lines[0])
    # A spreadsheet puts delimiters after a label for empty columns, and quotes around one with a comma.
    lines = [line.rstrip(",;") for line in lines]
    delimited = '^[^"]*\t' if path.suffix.lower() == ".txt" else '^[^"]*[,;\t]'
    if 2 * sum(bool(re.search(delimited, line)) for line in lines) > len(lines):
        raise UsageError(f"{path} looks like a table; name its column of labels `label`.")
    return _tidy([line.strip('"') for line in lines])


def _split(text: str) -> list[str]:
    return _tidy(re.split("[,，、،]", text))


def _tidy(names: Sequence[str]) -> list[str]:
    return list(filter(None, map(tidy_label, names)))
