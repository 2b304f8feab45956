"""Keeps what a file says of itself: its size, and what its tags hold."""

from collections import Counter

import pyarrow as pa

from crossview.index.extract.extractor import Damage, FrameExtractor, Row
from crossview.index.extract.frame_rows import repeated_rows, vectors_in_use
from crossview.index.store.schemas import CONTENTS, facts_to_row
from crossview.index.store.store import Store
from crossview.media.facts import Facts


class FactsExtractor(FrameExtractor):
    """Writes a row for each distinct file. For an audio file it is the only frame extractor."""

    name = "contents"

    @property
    def schema(self) -> pa.Schema:
        return CONTENTS

    def begin(self, finished: set[str]) -> None:
        self._described = self.store.contents_in(self.table)

    def rows_for_file(self, content: str, facts: Facts) -> list[Row]:
        if content in self._described:
            return []
        self._described.add(content)
        return [facts_to_row(content, facts)]

    @classmethod
    def find_damage(cls, store: Store) -> list[Damage]:
        # Vectors are written last and read first, so a running scan does not look like damage.
        finished = store.contents_in(vectors_in_use(store), "last")
        row_counts = Counter(store.read(cls.name)["content"].to_pylist())
        repeated = {content for content, count in row_counts.items() if count > 1}
        missing = finished - row_counts.keys()
        return [
            repeated_rows(cls.name, repeated),
            Damage(cls.name, missing, "have lost their facts", has_wrong_rows=False),
        ]
