"""Reading texts that name no media: names of things, and captions without their pictures."""

from dataclasses import dataclass
from pathlib import Path

from crossview.data.columns import Columns
from crossview.data.records import read_records
from crossview.data.rows import group_name, language_code
from crossview.data.tables import RowBudget
from crossview.errors import UsageError


@dataclass(frozen=True, slots=True)
class LoneText:
    """A text without its picture. Those that share a `group` describe the same one."""

    text: str
    lang: str
    group: str | None


def read_lone_texts(path: Path, columns: Columns | None = None) -> list[LoneText]:
    """Return the rows of a file with the columns text and lang, and perhaps group."""
    texts = []
    budget = RowBudget(path)
    for where, cells in read_records(path, columns):
        for column in ("text", "lang"):
            if column not in cells:
                raise UsageError(f"{path}, {where}: the row has no {column}.")
        group = group_name(str(cells["group"])) if "group" in cells else None
        text = LoneText(str(cells["text"]), language_code(str(cells["lang"])), group)
        budget.charge([text.text, text.group])
        texts.append(text)
    return texts
