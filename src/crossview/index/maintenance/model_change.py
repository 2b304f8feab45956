"""Changing an index's model.

A model is made of *parts*: an image tower, a text tower, and added parts such as a lexicon or a
reranker. A trained folder may supply only some of them. So `compose_model` first puts the new parts
together with those of the index that still fit, and `adopt` then makes the result the index's own.
"""

import shutil
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path

from crossview.errors import CrossviewError, Failure
from crossview.index.extract.registry import table_schemas
from crossview.index.ingest.catalog import Catalog
from crossview.index.ingest.scan import Scan
from crossview.index.pipeline.cluster import Cluster
from crossview.index.store.settings import IndexSettings
from crossview.index.store.store import Store
from crossview.models.encoder import Encoder
from crossview.models.folders import read_verdict, save_model
from crossview.models.health import model_problems
from crossview.models.parts import AddedPart, LexiconPart, Model, Part, largest_regions
from crossview.models.sources import find_model
from crossview.progress import say
from crossview.storage import digest, make_folder, sync_folder

_TOWERS = ("image", "text")


@dataclass(frozen=True)
class Adoption:
    """What a change of model did."""

    model: str
    changed: list[str]  # the parts that differ from before
    encoded: int = 0  # files that a new image part or reranker had to encode
    failed: list[Failure] = field(default_factory=list)


# Putting the parts together


def compose_model(store: Store, new: Model) -> Model:
    """Return the index's model, with the parts that `new` supplies instead of its own."""
    settings = store.settings()
    if new.is_checkpoint or not settings:
        return new
    try:
        old = find_model(store.model_location(settings.model), spare=new)
    except CrossviewError:  # a model that is lost must not keep a new one out
        _tell_of_lost_parts(settings, new)
        return new

    supplied = _supplied_parts(new, old)
    if not supplied:
        say(f"{new.name} supplies no part, as its training gained nothing.")
        if old.is_checkpoint:
            return old
        return replace(old, name=settings.model_name)

    # Towers were trained against each other, so they come as a pair.
    towers_from = old if _all_fit_towers_of(old, supplied) else new
    if "dictionary" in supplied and not _have_one_text_base(old, new):
        towers_from = new  # a dictionary's vectors mean nothing to another model
    parts = {name: towers_from.parts[name] for name in _TOWERS if name in towers_from.parts}
    for name, part in supplied.items():
        if isinstance(part, AddedPart):
            parts[name] = part

    # A dictionary belongs with the parts that have learned from its readings.
    if towers_from is new or "lexicon" in supplied:
        _tell_if_dictionary_is_lost(old, new)
        old = old.without_dictionary()
        if "dictionary" in new.parts:
            parts["dictionary"] = new.parts["dictionary"]
    if "dictionary" in supplied and _lacks_dictionary_of_base(towers_from):
        say(
            f"{settings.model_name} was trained without the dictionary that {new.name} brings; "
            "if other languages than English now find less, train it again."
        )

    for name in _carry_over(old, parts):
        if name not in supplied and _is_tuned(store, settings, name):
            say(
                f"The tuned {name} part of {settings.model_name} does not fit: "
                f"{new.name} was trained without it."
            )
    base = towers_from if towers_from.is_checkpoint else towers_from.base
    return Model(new.name, parts, towers_from.logit_scale, towers_from.logit_bias, base)


def _have_one_text_base(old: Model, new: Model) -> bool:
    """Tell whether both models' text towers are the same one, or were tuned from the same one."""
    old_text = (old.base or old).parts.get("text")
    return old_text is not None and old_text.fingerprint == (new.base or new).text.fingerprint


def _lacks_dictionary_of_base(model: Model) -> bool:
    """Tell whether a model was trained before its base had a dictionary."""
    base_has_one = model.base is not None and "dictionary" in model.base.parts
    return base_has_one and "dictionary" not in model.parts


def _tell_if_dictionary_is_lost(old: Model, new: Model) -> None:
    if "dictionary" in old.parts and _lacks_dictionary_of_base(new):
        say(
            f"{new.name} was trained without the dictionary of other languages, "
            "and goes on without it; train it again to have both."
        )


def _tell_of_lost_parts(settings: IndexSettings, new: Model) -> None:
    lost = sorted(settings.parts.keys() - new.parts.keys())
    if lost:
        say(
            "The index's model cannot be read; "
            f"`crossview use` the folders of these parts too: {', '.join(lost)}."
        )


def _supplied_parts(new: Model, old: Model) -> dict[str, Part]:
    """Return the parts that the new model's training has made, and that are worth taking."""
    supplied = {}
    for name, part in new.parts.items():
        is_from_checkpoint = new.base is not None and part is new.base.parts.get(name)
        if is_from_checkpoint:
            continue
        replaces_a_reranker = name.endswith("reranker") and name in old.parts
        if replaces_a_reranker and new.network(name).config.weight == 0:  # it gained nothing
            continue
        supplied[name] = part
    return supplied


def _all_fit_towers_of(model: Model, parts: dict[str, Part]) -> bool:
    """Tell whether these are all added parts that work with the model's towers."""
    added = [part for part in parts.values() if isinstance(part, AddedPart)]
    return len(added) == len(parts) and all(part.fits(model.parts) for part in added)


def _carry_over(old: Model, parts: dict[str, Part]) -> list[str]:
    """Add to `parts` those of the old model that still fit, and return the names of the others.

    An old lexicon is merged with a new one, so that the languages taught earlier are kept.
    """
    left_behind = []
    for name, old_part in old.parts.items():
        new_part = parts.get(name)
        if new_part is None and isinstance(old_part, AddedPart) and old_part.fits(parts):
            parts[name] = old_part
        elif isinstance(old_part, LexiconPart) and isinstance(new_part, LexiconPart):
            if old_part.fits(parts):
                parts[name] = new_part.after(old_part)
            else:
                left_behind.append(name)
        elif new_part is not old_part:
            left_behind.append(name)
    return left_behind


def _is_tuned(store: Store, settings: IndexSettings, part_name: str) -> bool:
    """Tell whether the index's own copy of its model has trained weights for this part."""
    has_own_copy = settings.model.startswith("./")
    return has_own_copy and (store.folder / settings.model / f"{part_name}.safetensors").exists()


# Making a model the index's own


def adopt(store: Store, encoder: Encoder, force: bool, cluster: Cluster | None = None) -> Adoption:
    """Make the encoder's model the index's own. Call it with the writer's lock.

    Until the settings are saved, readers go on with the old model and vectors. `force` accepts a
    model that measured worse, and goes on without the files that cannot be encoded again.
    """
    model = encoder.model
    # This proves that it has a text part that runs, and the first search need not prepare that.
    encoder.encode_text(["a test"])
    if not force:
        _refuse_if_worse(model)
    old = store.settings()
    new = settings_for(store, encoder)
    store.create_tables(table_schemas(store, encoder))
    if old is None:
        store.save_settings(new)
        return Adoption(model.name, list(model.parts))

    part_names = new.parts | old.parts
    changed = [name for name in part_names if new.parts.get(name) != old.parts.get(name)]
    adoption = Adoption(model.name, changed)
    if "image" in changed:
        adoption = _encode_again(Catalog(store, old), encoder, adoption, force, cluster)

    new = _taking_over_from(old, new)
    store.save_settings(new)
    _delete_unused_copies(store, new)

    if _has_to_read_files(model, changed):
        say(
            "A new part has to read the files again. "
            "Searches work meanwhile, and any scan goes on with this."
        )
        report = Scan(Catalog(store, new), encoder).run_on_all_roots()
        return replace(adoption, encoded=adoption.encoded + report.encoded, failed=report.failed)
    _tell_of_unusable_reranker(model)
    return adoption


def _refuse_if_worse(model: Model) -> None:
    """Raise if the report of the model's training says that it got worse, or cannot be read."""
    try:
        verdict = read_verdict(model)
    except ValueError:
        raise CrossviewError(
            f"{Path(model.name, 'report.json')} is damaged, so the model's verdict is unknown; "
            "--force uses it anyway."
        ) from None
    if verdict == "worse":
        raise CrossviewError(
            f"{model.name} measured worse than the model that it started from; "
            "--force uses it anyway."
        )


def _encode_again(
    catalog: Catalog, encoder: Encoder, adoption: Adoption, force: bool, cluster: Cluster | None
) -> Adoption:
    """Give every file a vector of the new image part. Without `force`, raise if any lacks one."""
    unencoded = _count_unencoded(catalog, encoder)
    if not unencoded:
        return adoption
    say(
        f"This has to encode {sum(unencoded.values()):,} files again, from {', '.join(unencoded)}. "
        "That takes about as long as indexing them did; "
        "searches go on with the old model meanwhile."
    )
    report = Scan(catalog, encoder, cluster=cluster).run_on_all_roots()

    unencoded = _count_unencoded(catalog, encoder)
    if unencoded and not force:
        raise CrossviewError(
            f"The old model stays, as {sum(unencoded.values()):,} files in {', '.join(unencoded)} "
            "could not be read; connect the drives, download what is only in the cloud, "
            "and run this again, "
            "or add --force to search without those files until then."
        )
    return replace(adoption, encoded=report.encoded, failed=report.failed)


def _count_unencoded(catalog: Catalog, encoder: Encoder) -> dict[str, int]:
    """Count the files that have no vector of this encoder, by their root as a message names it."""
    encoded = catalog.store.finished_contents(encoder.fingerprint)
    counts = {}
    for root in catalog.settings.roots:
        unencoded = {entry.content for entry in catalog.present(root)} - encoded
        if unencoded:
            label = root.path if catalog.is_online(root) else f"{root.path} (offline)"
            counts[label] = len(unencoded)
    return counts


def _taking_over_from(old: IndexSettings, new: IndexSettings) -> IndexSettings:
    """Return the new model's settings with the old ones' folders, and a model to go back to."""
    previous = old.previous
    if new.model != old.model:
        previous = [old.model, old.model_name]
    return replace(
        new,
        roots=old.roots,
        forgotten=old.forgotten,
        closer=old.closer,
        read_text=old.read_text,
        previous=previous,
    )


def _has_to_read_files(model: Model, changed: list[str]) -> bool:
    """Tell whether a changed part needs something of each file beside its vector."""
    needs_tokens = "photo_reranker" in changed and model.kept_tokens is not None
    needs_descriptors = "clip_descriptor" in changed and "clip_descriptor" in model.parts
    return needs_tokens or needs_descriptors


def _tell_of_unusable_reranker(model: Model) -> None:
    reranker = model.reranker("photo")
    is_useful = reranker is not None and reranker.config.weight != 0
    if is_useful and model.kept_tokens is None:
        side = largest_regions(model.image.config)
        say(
            "The photo reranker reads more than an index keeps, so only eval uses it; "
            f"train with regions={side}."
        )


# The index's own copy of a trained model


def settings_for(store: Store, encoder: Encoder) -> IndexSettings:
    """Return the settings of an empty index with this model.

    A trained model is copied into the index, so that it outlives the folder that it came from.
    """
    model = encoder.model
    fingerprints = {name: part.fingerprint for name, part in model.parts.items()}
    location = model.name
    if not model.is_checkpoint:
        copy_name = digest(list(fingerprints.values()), model.logit_scale)
        location = f"./models/{copy_name}"
        if not _is_sound_copy(store.folder / location):
            _write_copy(store.folder / location, model)
    fingerprints["image"] = encoder.fingerprint  # which also tells whether it runs fast
    return IndexSettings(location, model.name, fingerprints, fast=encoder.fast)


def _is_sound_copy(copy: Path) -> bool:
    try:
        return not model_problems(find_model(copy))
    except CrossviewError:
        return False


def _write_copy(copy: Path, model: Model) -> None:
    """Write or mend the copy. On return, its files and their names are on the disk."""
    # The model may be reading its sound parts from this very copy, so a draft comes first.
    draft = copy.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        save_model(draft, model, {})
        make_folder(copy)
        config_last = sorted(draft.iterdir(), key=lambda file: file.name == "config.json")
        for file in config_last:
            file.replace(copy / file.name)
        sync_folder(copy)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _delete_unused_copies(store: Store, settings: IndexSettings) -> None:
    """Delete every copy but those of the model in use and of the one to go back to."""
    needed = [settings.model]
    if settings.previous:
        needed += settings.previous
    for copy in store.folder.glob("models/*"):
        if f"./models/{copy.name}" not in needed:
            shutil.rmtree(copy, ignore_errors=True)
