"""Reads the tags of files again that an earlier release indexed. It encodes nothing."""

import contextlib
from collections.abc import Sequence

import pyarrow as pa

from crossview.errors import Failure, UnreadableError
from crossview.index.extract.extractor import LateExtractor, Row, Watcher
from crossview.index.extract.indexed_files import IndexedFile
from crossview.index.store.schemas import CONTENTS, facts_from_row, facts_to_row
from crossview.index.store.store import Store, one_of
from crossview.media.metadata import TAGS_VERSION
from crossview.media.metadata.describe import described
from crossview.models.encoder import batches
from crossview.progress import Bar

_FILES_PER_WRITE = 2000


def with_outdated_tags(store: Store) -> set[str]:
    """Return the contents whose tags were read by an earlier release, which understood fewer."""
    is_outdated = f"tags_version IS NULL OR tags_version < {TAGS_VERSION}"
    return store.contents_in(TagExtractor.name, is_outdated)


class TagExtractor(LateExtractor):
    """Brings up to date the rows that `FactsExtractor` wrote when it decoded their files."""

    name = "contents"

    @property
    def schema(self) -> pa.Schema:
        return CONTENTS

    def is_up_to_date(self, sidecars_checksum: str | None) -> bool:
        return not with_outdated_tags(self.store)

    def update(self, files: Sequence[IndexedFile], watcher: Watcher) -> list[Failure]:
        outdated = with_outdated_tags(self.store)
        # Of identical copies the likely original comes last, and so is the one that is read.
        copies = [file for file in files if file.content in outdated]
        copies.sort(key=lambda file: file.entry.seniority(), reverse=True)
        to_read = list({file.content: file for file in copies}.values())

        with Bar(desc="Reading tags", total=len(to_read), unit="file") as bar:
            for number, batch in enumerate(batches(to_read, _FILES_PER_WRITE)):
                rows: list[Row] = []
                for file, stored_row in with_stored_facts(self.store, batch):
                    watcher(number * _FILES_PER_WRITE + len(rows), len(to_read))
                    # A file that cannot be opened keeps what is known of it, until a later scan.
                    with contextlib.suppress(UnreadableError):
                        facts = described(facts_from_row(stored_row), file.path)
                        row = stored_row | facts_to_row(file.content, facts)
                        rows.append(row | {"decoder_version": stored_row["decoder_version"]})
                    bar.update()
                self.store.put(self.table, "content", rows)
                self.store.upkeep()
        return []


def with_stored_facts(store: Store, files: Sequence[IndexedFile]) -> list[tuple[IndexedFile, Row]]:
    """Return each file together with its content's row of facts."""
    rows = store.read("contents", None, one_of("content", {file.content for file in files}))
    rows_by_content = {row["content"]: row for row in rows.to_pylist()}
    return [(file, rows_by_content[file.content]) for file in files]
