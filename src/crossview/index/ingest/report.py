"""What a scan tells its caller."""

from dataclasses import dataclass, field
from pathlib import Path

from crossview.errors import Failure


@dataclass
class AddReport:
    """Counts what a scan did with the files that it met."""

    added: int = 0  # new and edited files, and new copies
    unchanged: int = 0
    moved: int = 0
    removed: int = 0  # deleted, or now excluded
    encoded: int = 0  # files that went through the model
    failed: list[Failure] = field(default_factory=list)
    offline: list[Path] = field(default_factory=list)
    # Forgotten paths that were met below these folders for the first time, and were kept out.
    forgotten: list[Path] = field(default_factory=list)
    # The files that look like media but are not read, counted by their extension, such as ".xcf".
    passed_over: dict[str, int] = field(default_factory=dict)
    in_cloud: int = 0  # media files that are only in the cloud; indexed ones are `unchanged` too
    folders_in_cloud: int = 0  # of which not even the list of files is on the disk
