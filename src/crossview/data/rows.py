"""The one type that every manifest and layout is read into."""

import re
from dataclasses import dataclass
from pathlib import Path

UNKNOWN_LANGUAGE = "und"
_NAMES = {
    "en": "english eng",
    "ko": "korean kor 한국어",
    "zh": "chinese zho cmn 中文",
    "ja": "japanese jpn 日本語",
    "de": "german deu deutsch",
    "fr": "french fra français",
    "es": "spanish spa español",
    "cs": "czech ces čeština",
    "ru": "russian rus русский",
}
_CODES = {name: code for code, names in _NAMES.items() for name in names.split()}


@dataclass(frozen=True, slots=True)  # a manifest may have a million
class Row:
    source: str  # the file and line, for messages
    media: Path
    text: str | None = None
    label: str | None = None
    lang: str = UNKNOWN_LANGUAGE
    group: str | None = None
    start: float | None = None
    end: float | None = None
    relevant: bool = True
    split: str | None = None
    content_id: str | None = None
    other_media: Path | None = None  # for a statement about two pictures
    choices: tuple[str, ...] = ()  # the text is the right one, and the label its number
    task: str | None = None  # of a row from a benchmark's own file

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.media, self.other_media) if self.other_media else (self.media,)

    @property
    def cluster(self) -> str:
        """Rows of one cluster tend to succeed or fail together."""
        return str(self.group or self.media)

    @property
    def question_and_answer(self) -> tuple[str, str]:
        return self.text or self.label or "", self.media.name


def language_code(written: str) -> str:
    """EN, ko-KR, pt_BR and Korean give en, ko, pt and ko."""
    code = re.split("[-_]", written.strip().lower())[0]
    return _CODES.get(code, code)
