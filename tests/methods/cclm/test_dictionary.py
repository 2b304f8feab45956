"""`cross-view --task dictionary` compiles a dictionary that search then reads."""

import itertools
import json

import numpy as np
import pytest
import torch
import transformers
from samples import tiny_checkpoint

import crossview
from crossview.methods.cclm.dictionary.word_encoder import PhraseEncoder
from crossview.models.encoder import unit

COLOURS = {"red": "빨간", "green": "초록", "blue": "파란", "black": "검은", "white": "하얀"}
SHAPES = {"circle": "원", "square": "네모", "star": "별", "cross": "십자", "heart": "하트"}
SIZES = {"big": "큰", "small": "작은"}


@pytest.fixture(scope="module")
def word_encoder(tmp_path_factory):
    """Return a BERT with random weights, so whatever is learned comes from the corpus."""
    folder = tmp_path_factory.mktemp("bert")
    words = [*COLOURS, *SHAPES, *SIZES, *COLOURS.values(), *SHAPES.values(), *SIZES.values()]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(folder)
    config = transformers.BertConfig(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=32,
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def captions(tmp_path_factory):
    """Return a file in which each picture has a caption in English and one in Korean."""
    file = tmp_path_factory.mktemp("texts") / "captions.jsonl"
    lines = []
    for number, words in enumerate(itertools.product(SIZES, COLOURS, SHAPES, COLOURS)):
        size, colour, shape, ground = words
        english = f"{size} {colour} {shape} {ground}"
        korean = f"{COLOURS[ground]} {SIZES[size]} {COLOURS[colour]} {SHAPES[shape]}"
        lines.append(json.dumps({"group": number, "lang": "en", "text": english}))
        lines.append(json.dumps({"group": number, "lang": "ko", "text": korean}))
    file.write_text("\n".join(lines))
    return file


@pytest.fixture(scope="module")
def trained(tiny_model, word_encoder, captions, tmp_path_factory):
    settings = {"word_encoder": str(word_encoder), "steps": 200, "learning_rate": 1e-3}
    out = tmp_path_factory.mktemp("dictionary") / "model"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSVIEW_RUNTIME", "reference")
        return crossview.train(
            "cross-view", captions, out, start=tiny_model, task="dictionary", settings=settings
        )


def test_the_word_encoder_gives_what_transformers_does(word_encoder):
    phrases = ["red", "big red star", "파란 원"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(word_encoder)
    bert = transformers.BertModel.from_pretrained(word_encoder)
    with torch.no_grad():
        expected = bert(**tokenizer(phrases, padding=True, return_tensors="pt")).pooler_output
    vectors = PhraseEncoder(str(word_encoder)).encode(phrases)
    np.testing.assert_allclose(vectors, unit(expected.numpy()), atol=0.01)


def test_captions_of_the_same_pictures_teach_each_words_gloss(trained):
    encoder = crossview.load_model(trained)
    for english, korean in (COLOURS | SHAPES | SIZES).items():
        assert encoder.english_words(korean) == [english]


def test_held_out_captions_find_their_english_sooner(trained):
    assert trained.verdict == "better"


def test_english_is_encoded_as_before(trained, tiny_model):
    texts = ["big red star", "a blue circle"]
    before = crossview.load_model(tiny_model).encode_text(texts)
    after = crossview.load_model(trained).encode_text(texts)
    np.testing.assert_array_equal(after, before)


def test_an_index_takes_the_dictionary_and_encodes_nothing(trained, index, photos):
    index.add([photos])
    adoption = index.use(trained)
    assert adoption.changed == ["dictionary"]
    assert adoption.encoded == 0
    assert crossview.Index().encoder.english_words("빨간 별") == ["red", "star"]


def test_a_dictionary_brings_its_own_towers_to_another_models_index(trained, tmp_path):
    other = tiny_checkpoint(tmp_path / "other", "siglip", seed=1)
    index = crossview.Index()
    index.use(other)
    assert "text" in index.use(trained).changed


def test_an_exported_model_keeps_its_dictionary(trained, tmp_path):
    exported = crossview.export_model(trained, tmp_path / "exported")
    expected = crossview.load_model(trained).encode_text(["큰 빨간 별"])
    vectors = crossview.load_model(exported).encode_text(["큰 빨간 별"])
    np.testing.assert_allclose(vectors, expected, atol=1e-6)


def test_english_alone_is_refused(tiny_model, tmp_path):
    file = tmp_path / "english.jsonl"
    file.write_text('{"lang": "en", "text": "a dog runs along the beach"}\n')
    with pytest.raises(crossview.UsageError, match="no other language"):
        crossview.train("cross-view", file, tmp_path / "out", start=tiny_model, task="dictionary")


def test_a_row_without_a_language_is_named(tiny_model, tmp_path):
    file = tmp_path / "texts.jsonl"
    file.write_text('{"text": "a dog"}\n')
    with pytest.raises(crossview.UsageError, match="line 1: the row has no lang"):
        crossview.train("cross-view", file, tmp_path / "out", start=tiny_model, task="dictionary")
