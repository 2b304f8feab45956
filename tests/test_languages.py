"""The default model's dictionary, and the line of confidence in many languages."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from samples import real_photos

import crossview
from crossview.models.blank import BLANK_FILE, blank_pictures
from crossview.models.encoder import unit
from crossview.models.folders import NewPart, save_model
from crossview.models.sources import find_model
from crossview.models.text import clean_text


@pytest.fixture(scope="module")
def library(real_model, tmp_path_factory):
    """Return an index of real photos, of a black one from a pocket, and of an empty page."""
    folder = real_photos(tmp_path_factory.mktemp("real"))
    noise = np.random.default_rng(1).integers(5, 20, (300, 400, 3), np.uint8)
    Image.fromarray(noise).save(folder / "0001.jpg")
    page = Image.new("RGB", (400, 300), "#fafaf5")
    ImageDraw.Draw(page).point((3, 3), "grey")
    page.save(folder / "0002.png")
    index = crossview.Index(tmp_path_factory.mktemp("index"), real_model)
    index.add([folder])
    return index


@pytest.fixture(scope="module")
def published():
    return crossview.load_model(runtime="openvino", dictionary=False)


@pytest.mark.parametrize(
    "word",
    ["cat", "a cat", "Katze", "кошка", "kočka", "बिल्ली", "বিড়াল", "แมว", "고양이", "猫", "قطة"],
)
def test_one_word_finds_its_photo_and_no_other_with_confidence(library, word):
    confident_hits = [hit for hit in library.search(word) if hit.confident]
    assert [hit.path.name for hit in confident_hits] == ["chelsea.jpg"]


@pytest.mark.parametrize("absent", ["giraffe", "a violin", "기린", "жираф", "pizza on a plate"])
def test_a_thing_that_is_absent_brings_no_blank_picture_first(library, absent):
    first = library.search(absent)[0]
    assert first.path.name not in ("0001.jpg", "0002.png")
    assert not first.confident


def test_a_blank_picture_is_found_when_it_is_asked_for(library):
    assert library.search("a black screen")[0].path.name == "0001.jpg"


def test_the_shipped_blank_vector_is_the_models_own(real_model):
    mean = unit(real_model.encode_images(blank_pictures()[:8]).mean(axis=0))
    assert mean @ np.load(BLANK_FILE) > 0.98


@pytest.mark.parametrize(
    ("text", "lang", "english"),
    [
        ("Jeju 해변", "ko", "beach"),  # mixed scripts
        ("iPhone으로 찍은 강아지", "ko", "dog"),
        ("ein Mann mit einem Schäferhundwelpen", "de", "puppies"),  # a compound
        ("dívka s červenými balónky", "cs", "red"),  # inflections
        ("海边的一只黑狗", "zh", "dog"),  # no spaces
        ("สุนัขวิ่งบนชายหาด", "th", "beach"),
        ("con chó trên bãi biển", "vi", "beach"),  # two syllables that are one word
        ("собака🐕", "ru", "dog"),
        ("समुद्र तट पर कुत्ता", "hi", "dog"),
    ],
)
def test_nobody_has_to_name_the_language(real_model, text, lang, english):
    assert real_model.model.dictionary.language(clean_text(text)) == lang
    assert english in real_model.english_words(text)


@pytest.mark.parametrize(
    "text",
    ["a dog on a beach", "gift", "kayak", "Bori", "Jeju", "sunbathers", "IMG_2041", "🐶", "நாய்"],
)
def test_english_names_and_unknown_scripts_are_left_as_they_are(real_model, published, text):
    np.testing.assert_array_equal(real_model.encode_text([text]), published.encode_text([text]))


def test_a_word_that_is_spelt_by_its_sounds_is_not_read_as_particles(library):
    assert "not" not in library.encoder.english_words("ねこ")
    assert library.search("ねこ")[0].path.name == "chelsea.jpg"


def test_a_hindi_sentence_tells_its_english_from_others_more_clearly(real_model, published):
    hindi = ["एक लड़का झूले पर बैठा है"]
    english = ["a boy sits on a swing", "a boy sits on a bench", "a woman cooks a meal"]
    right, *wrong = published.encode_text(english)

    def lead(encoder):
        (vector,) = encoder.encode_text(hindi)
        return vector @ right - max(vector @ other for other in wrong)

    assert lead(real_model) > max(lead(published), 0)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.text() | st.text("aßé'- 1犬の개ा्ดั\u200cي", max_size=300))
def test_any_text_gets_a_finite_offset(real_model, text):
    assert np.isfinite(real_model.dictionary.offset(clean_text(text))).all()


def test_the_default_model_has_its_dictionary_in_any_folder(real_model, tmp_path):
    snapshot = real_model.model.text.tokenizer_file.parent
    copy = shutil.copytree(snapshot, tmp_path / "copy", copy_function=link_to)
    assert find_model(copy).dictionary is not None


def link_to(source, destination):
    Path(destination).symlink_to(Path(source).resolve())


def tuned_text(model):
    bias = model.text.weights["projection.bias"].read() + 0.01
    return {"text": NewPart(model.text.config, {"projection.bias": bias})}


def test_a_tower_that_was_tuned_without_the_dictionary_goes_on_without(published, tmp_path):
    save_model(tmp_path / "old", published.model, tuned_text(published.model))
    index = crossview.Index()
    index.use("google/siglip2-base-patch16-224")
    index.use(tmp_path / "old")
    assert crossview.Index().encoder.model.dictionary is None


def test_a_tower_that_was_tuned_with_the_dictionary_keeps_that_very_one(real_model, tmp_path):
    save_model(tmp_path / "new", real_model.model, tuned_text(real_model.model))
    kept = find_model(tmp_path / "new").parts["dictionary"]
    assert kept.weights["shifts"].file.parent == tmp_path / "new"
    assert kept.fingerprint == real_model.model.parts["dictionary"].fingerprint


def test_a_folder_that_learned_nothing_from_text_gets_the_dictionary(published, tmp_path):
    image = published.model.image
    bias = image.weights["norm.bias"].read() + 0.01
    save_model(
        tmp_path / "old", published.model, {"image": NewPart(image.config, {"norm.bias": bias})}
    )
    assert find_model(tmp_path / "old").dictionary is not None
