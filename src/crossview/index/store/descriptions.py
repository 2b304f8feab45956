"""Reading the facts of contents, with what their sidecars say in place of their own tags.

Identical copies may each have a sidecar. The one that was saved last is the one that is shown.
"""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from crossview.geography.gazetteer import gazetteer
from crossview.index.store.schemas import CONTENTS, DESCRIPTION, facts_from_row
from crossview.index.store.store import Store, one_of
from crossview.media.facts import Facts

_SCHEMA = pa.schema([CONTENTS.field("content"), *DESCRIPTION])


def read_descriptions(store: Store, where: str | None = None) -> pa.Table:
    """Return the columns of `DESCRIPTION`, with one row for each content or for each sidecar of it.

    A content's first row is the one to show. All its rows can be searched.
    """
    # Format 1 lacks some of the columns, which are then read without a type.
    own_rows = store.read("contents", _SCHEMA.names, where).cast(_SCHEMA)
    if not store.has("sidecars"):
        return own_rows
    sidecar_rows = store.read("sidecars", [*_SCHEMA.names, "saved_ns", "stamp"], where)
    sidecar_rows = sidecar_rows.sort_by([("saved_ns", "descending"), ("stamp", "ascending")])
    has_sidecar = pc.is_in(own_rows["content"], sidecar_rows["content"])
    without_sidecar = own_rows.filter(pc.invert(has_sidecar))
    return pa.concat_tables([sidecar_rows.select(_SCHEMA.names).cast(_SCHEMA), without_sidecar])


def read_facts(store: Store, content: str) -> Facts | None:
    """Return all that is known of one content, or None if the index does not have it."""
    where = one_of("content", [content])
    rows = store.read("contents", CONTENTS.names, where).to_pylist()
    descriptions = read_descriptions(store, where).to_pylist()
    if not rows or not descriptions:
        return None
    facts = facts_from_row(rows[0] | descriptions[0])
    if facts.place or facts.latitude is None or facts.longitude is None:
        return facts
    return replace(facts, place=gazetteer().address_at(facts.latitude, facts.longitude))
