"""Reading lists of labels, and the prompts that turn a label into sentences."""

import json
import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from crossview.data.rows import UNKNOWN_LANGUAGE, language_code
from crossview.data.tables import CODE_FENCE, Cells, lines_of, read_table, read_text, tidy_cells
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

# The first of these scripts that a name has decides, so Chinese characters with kana are Japanese.
_LANGUAGE_BY_SCRIPT = {
    "HANGUL": "ko",
    "HIRAGANA": "ja",
    "KATAKANA": "ja",
    "CJK": "zh",
    "LATIN": "en",
}
_LABEL_COLUMNS = ("label", "labels")
_LABEL_FILE_NAME = re.compile(r"[^,]*\.(txt|csv|tsv|jsonl?)", re.IGNORECASE)
_COMMAS = re.compile("[,，、،]")


@dataclass(frozen=True)
class Label:
    """A class to choose, with its names in other languages by their codes."""

    label: str
    names: dict[str, str] = field(default_factory=dict)

    def prompts(self, lang: str = UNKNOWN_LANGUAGE) -> list[str]:
        """Return sentences for the label's name in one language."""
        name = self.names.get(lang, self.label)
        return prompts_for(name, lang)

    def all_prompts(self, lang: str = UNKNOWN_LANGUAGE) -> list[str]:
        """Return sentences for the label itself, which is in `lang`, and for each of its names."""
        sentences = prompts_for(self.label, lang)
        for other_lang in self.names:
            sentences += self.prompts(other_lang)
        return list(dict.fromkeys(sentences))


def tidy_label(name: str) -> str:
    """Return a label in one fixed spelling, so that labels which look the same are the same."""
    composed = unicodedata.normalize("NFC", name)
    words = composed.replace("\0", "").split()
    return " ".join(words)


def prompts_for(name: str, lang: str = UNKNOWN_LANGUAGE) -> list[str]:
    """Return sentences that describe a picture of the named thing.

    With no language given, the name's script decides. A language without prompts gets the bare
    name.
    """
    if lang == UNKNOWN_LANGUAGE:
        lang = _language_of_script(name)
    templates = PROMPTS.get(lang, ["{}"])
    return [template.format(name) for template in templates]


def _language_of_script(name: str) -> str:
    scripts = set()
    for letter in unicodedata.normalize("NFKC", name):
        unicode_name = unicodedata.name(letter, "")  # such as "HANGUL SYLLABLE GAE"
        scripts.add(unicode_name.partition(" ")[0])
    for script, lang in _LANGUAGE_BY_SCRIPT.items():
        if script in scripts:
            return lang
    return UNKNOWN_LANGUAGE


def read_labels(given: PathLike | Sequence[str]) -> list[Label]:
    """Return the labels that a user gave, each once.

    They may be a list, a string with commas between them, a file with a label on each line, a
    JSON list, or a table with a `label` column and a column for each further language.
    """
    labels_by_name = {label.label: label for label in _labels_as_given(given)}
    count = len(labels_by_name)
    if not 2 <= count <= MAX_LABELS:
        raise UsageError(f"Give from 2 to {MAX_LABELS:,} labels to choose among, not {count:,}.")
    return list(labels_by_name.values())


def _labels_as_given(given: PathLike | Sequence[str]) -> list[Label]:
    if not isinstance(given, str | os.PathLike):
        return [Label(name) for name in _tidy_names(given)]
    if os.path.isfile(os.path.expanduser(given)):
        return _read_label_file(absolute(given))
    if not isinstance(given, str) or _LABEL_FILE_NAME.fullmatch(given):
        raise UsageError(f"There is no file {given}.")
    return [Label(name) for name in _split_at_commas(given)]


def _read_label_file(path: Path) -> list[Label]:
    text = read_text(path)
    if _holds_json_list(path, text):
        return _labels_in_json_list(path, text)
    if not _has_a_label_named_label(path, text):
        table = read_table(path, _LABEL_COLUMNS)
        if table is not None:
            return [_label_from_cells(cells, f"{path}, line {number}") for number, cells in table]
    return [Label(name) for name in _names_in_plain_list(path, text)]


def _has_a_label_named_label(path: Path, text: str) -> bool:
    """Tell whether a .txt file has "label" below its first line, where it is not a header."""
    if path.suffix.lower() != ".txt":
        return False
    names = _tidy_names(text.splitlines())
    return any(name.lower() in _LABEL_COLUMNS for name in names[1:])


def _label_from_cells(cells: Cells, source: str) -> Label:
    label = cells.get("label", cells.get("labels"))
    if label is None:
        raise UsageError(f"{source}: the label is empty.")
    names = {}
    for column in sorted(cells):
        lang = language_code(column)
        name = str(cells[column])
        is_language_column = re.fullmatch("[a-z]{2}", lang)
        if is_language_column and not _is_row_number(column, name):
            names[lang] = tidy_label(name)
    return Label(tidy_label(str(label)), names)


def _is_row_number(column: str, value: str) -> bool:
    """Tell whether a cell numbers its row. "A1" under id or no is not Indonesian or Norwegian."""
    if value.isdigit():
        return True
    has_digit = re.search(r"\d", value) is not None
    return column in ("id", "no") and has_digit


def _holds_json_list(path: Path, text: str) -> bool:
    """Tell whether a list opens on any line. Even a faulty one must not be read as plain lines."""
    if path.suffix.lower() not in (".json", ".jsonl"):
        return False
    return any(line.lstrip().startswith("[") for line in lines_of(text))


def _labels_in_json_list(path: Path, text: str) -> list[Label]:
    """Return the labels in a list of strings, or of objects that are like the rows of a table."""
    unfenced_lines = [line for line in lines_of(text) if not line.startswith(CODE_FENCE)]
    refusal = f"{path} has to be a JSON list of strings, or of objects with a label"
    try:
        entries = json.loads("".join(unfenced_lines))
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", error)
        raise UsageError(f"{refusal}, but is not valid JSON ({cause}).") from None
    if not isinstance(entries, list):
        raise UsageError(f"{refusal}.")

    labels = []
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, dict):
            labels.append(_label_from_cells(tidy_cells(entry), f"{path}, entry {number}"))
        elif not isinstance(entry, str):
            raise UsageError(f"{refusal}; entry {number} is neither.")
        elif tidy_label(entry):
            labels.append(Label(tidy_label(entry)))
    return labels


def _names_in_plain_list(path: Path, text: str) -> list[str]:
    """Return the labels of a file that has one on each line, or all on one line with commas."""
    lines = []
    for line in text.splitlines():
        if line.strip() and not line.startswith(CODE_FENCE):
            lines.append(line.strip())
    if len(lines) == 1:
        return _split_at_commas(lines[0])

    # A spreadsheet puts delimiters after a label for its empty columns.
    lines = [line.rstrip(",;") for line in lines]
    if _looks_like_a_table(path, lines):
        raise UsageError(f"{path} looks like a table; name its column of labels `label`.")
    # It also puts quotes around a label that has a comma.
    return _tidy_names([line.strip('"') for line in lines])


def _looks_like_a_table(path: Path, lines: Sequence[str]) -> bool:
    """Tell whether most lines have a delimiter before any quote. In .txt, commas are text."""
    delimiters = "\t" if path.suffix.lower() == ".txt" else ",;\t"
    unquoted_delimiter = re.compile(f'[^"]*[{delimiters}]')
    delimited_lines = [line for line in lines if unquoted_delimiter.match(line)]
    return len(delimited_lines) > len(lines) / 2


def _split_at_commas(text: str) -> list[str]:
    return _tidy_names(_COMMAS.split(text))


def _tidy_names(names: Sequence[str]) -> list[str]:
    """Return the names tidied, without those that are empty."""
    tidied = [tidy_label(name) for name in names]
    return [name for name in tidied if name]
