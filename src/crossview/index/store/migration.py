"""Bringing an index of format 1 to format 2. No row is written again, and nothing is encoded.

The settings are saved last. Until then the index is one of format 1, which any release can read
and write, and each step can be done again.
"""

import contextlib

import pyarrow as pa

from crossview.index.store.schemas import FIXED_TABLES
from crossview.index.store.settings import SettingsFile
from crossview.index.store.table import DamagedError, Table
from crossview.progress import Bar


def migrate(settings_file: SettingsFile, tables: dict[str, Table]) -> None:
    """Upgrade these tables, given by name, and then the settings. It needs the writer's lock."""
    settings = settings_file.load()
    for name, table in Bar(tables.items(), "Upgrading the index, once", unit="table"):
        # A table that is lost or unreadable is left for repair, which works on format 2.
        with contextlib.suppress(DamagedError):
            table.check()
            if name in FIXED_TABLES:
                add_new_columns(table, FIXED_TABLES[name])
            table.commit_as_found()
    settings_file.save(settings)


def add_new_columns(table: Table, schema: pa.Schema) -> None:
    """Add the schema's columns that the table lacks. They hold nulls, which takes no data file."""
    stored_columns = table.schema().names
    new_columns = [column for column in schema if column.name not in stored_columns]
    if new_columns:
        with table.changing() as writer:
            writer.add_columns(new_columns)
