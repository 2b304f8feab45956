"""Looking once at each file that an earlier release decoded, for those that it decoded wrongly."""

import os
from collections.abc import Collection, Sequence

from crossview.errors import UnreadableError
from crossview.index.extract.extractor import Watcher
from crossview.index.extract.indexed_files import IndexedFile
from crossview.index.ingest.identity import is_as_found
from crossview.index.store.schemas import SPEECH
from crossview.index.store.store import Store, one_of
from crossview.media import DECODER_VERSION
from crossview.media.misread import was_photo_misread, was_video_misread
from crossview.media.placeholders import is_placeholder
from crossview.media.recordings import Recording
from crossview.models.encoder import batches
from crossview.progress import Bar

_FILES_PER_WRITE = 2000
_IS_SPEECH = one_of("source", [SPEECH])


def unreviewed_contents(store: Store) -> set[str]:
    """Return the contents whose rows may stem from a decoder that has since been corrected."""
    is_outdated = f"decoder_version IS NULL OR decoder_version < {DECODER_VERSION}"
    return store.contents_in("contents", is_outdated)


def mark_reviewed(store: Store, contents: Collection[str], is_replaced: bool = False) -> None:
    """Record that no row of these contents is outdated.

    `is_replaced` says that their vectors were deleted, so that a snapshot lets go of its copies.
    """
    versions = {"decoder_version": DECODER_VERSION}
    if is_replaced:
        versions["replaced_at_version"] = DECODER_VERSION
    for batch in batches(sorted(contents), _FILES_PER_WRITE):
        rows = store.read("contents", None, one_of("content", batch)).to_pylist()
        store.put("contents", "content", [row | versions for row in rows])


def review(
    store: Store, files: Sequence[IndexedFile], short_side: int, watcher: Watcher
) -> list[IndexedFile]:
    """Return the files whose pictures have to be encoded again, and mark the others as reviewed.

    A transcript with wrong times is deleted, so that the scan makes it again. A file that cannot
    be opened now is left for a later scan.
    """
    to_review = _one_openable_copy_each(files)
    if not to_review:
        return []
    transcribed = store.contents_in("words", _IS_SPEECH)
    misread = []
    with Bar(desc="Checking files, once", total=len(to_review), unit="file") as bar:
        for batch in batches(to_review, _FILES_PER_WRITE):
            correct = []
            try:
                for file in batch:
                    watcher(0, 0)  # it may want to stop the scan
                    bar.update()
                    try:
                        is_misread = _was_misread(file, short_side)
                        is_mistimed = file.content in transcribed and _was_mistimed(file)
                    except (UnreadableError, OSError):
                        continue
                    if is_mistimed:
                        _drop_transcript(store, file.content)
                    if is_misread:
                        misread.append(file)
                    else:
                        correct.append(file.content)
            finally:  # whatever stops the scan, what was done is kept
                mark_reviewed(store, correct)
            store.upkeep()
    return misread


def _one_openable_copy_each(files: Sequence[IndexedFile]) -> list[IndexedFile]:
    """Of identical copies, prefer one that is transcribed, as its transcript can be made again."""
    by_content = {}
    for file in sorted(files, key=_is_transcribed):
        if _can_open(file):
            by_content[file.content] = file
    return list(by_content.values())


def _is_transcribed(file: IndexedFile) -> bool:
    return file.root.transcribes(file.entry.relative)


def _can_open(file: IndexedFile) -> bool:
    try:
        status = os.stat(file.path)
    except OSError:
        return False
    return not is_placeholder(status) and is_as_found(file.path, file.entry)


def _was_misread(file: IndexedFile, short_side: int) -> bool:
    if file.kind == "photo":
        return was_photo_misread(file.path, short_side)
    if file.kind == "video":
        return was_video_misread(file.path)
    return False


def _was_mistimed(file: IndexedFile) -> bool:
    """Tell whether the file's transcript has wrong times, and this scan would make a new one."""
    if not _is_transcribed(file):
        return False
    with Recording(file.path, file.duration_s) as recording, recording.naming_errors():
        return recording.has_uneven_sound()


def _drop_transcript(store: Store, content: str) -> None:
    with store.table("words").changing() as writer:
        writer.delete(f"{_IS_SPEECH} AND {one_of('content', [content])}")
