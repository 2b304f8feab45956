import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from samples import picture, tiny_checkpoint

import crossview

TEXTS = ["a red square", "파란 동그라미", "green " * 100]


@pytest.mark.parametrize("family", ["siglip", "clip"])
@pytest.mark.parametrize("runtime", ["reference", "openvino"])
def test_both_runtimes_agree_with_transformers(tmp_path, family, runtime):
    ours = crossview.load_model(tiny_checkpoint(tmp_path, family), runtime)
    theirs = transformers.AutoModel.from_pretrained(tmp_path)
    processor = {
        "siglip": transformers.SiglipImageProcessorPil,
        "clip": transformers.CLIPImageProcessorPil,
    }[family]
    pictures = [picture(1), picture(2, (64, 128))]
    with torch.no_grad():
        inputs = processor.from_pretrained(tmp_path)(pictures, return_tensors="pt")
        expected = theirs(**inputs, input_ids=torch.tensor(ours.tokenizer(TEXTS)[0]))
    np.testing.assert_allclose(ours.encode_text(TEXTS), expected.text_embeds, atol=1e-4)
    np.testing.assert_allclose(ours.encode_images(pictures), expected.image_embeds, atol=3e-3)


def test_a_half_precision_checkpoint_gives_nearly_the_same_vectors(tmp_path, tiny_model):
    shutil.copytree(tiny_model, tmp_path / "half")
    transformers.AutoModel.from_pretrained(tiny_model, dtype=torch.bfloat16).save_pretrained(
        tmp_path / "half"
    )
    half = crossview.load_model(tmp_path / "half").encode_text(TEXTS)
    full = crossview.load_model(tiny_model).encode_text(TEXTS)
    assert (half * full).sum(1).min() > 0.999


def test_the_fingerprint_follows_weights_and_preprocessing_but_not_the_folder(tmp_path, tiny_model):
    def fingerprint(folder):
        return crossview.load_model(folder).model.image.fingerprint

    copy = shutil.copytree(tiny_model, tmp_path / "copy")
    assert fingerprint(copy) == fingerprint(tiny_model)
    settings = json.loads((copy / "preprocessor_config.json").read_text())
    (copy / "preprocessor_config.json").write_text(json.dumps(settings | {"resample": 3}))
    other = tiny_checkpoint(tmp_path / "other", "siglip", seed=1)
    assert len({fingerprint(folder) for folder in (tiny_model, copy, other)}) == 3


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"),
            "pickled",
        ),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"\x10" * 99), "damaged"),
        (lambda folder: (folder / "config.json").unlink(), "config.json is missing"),
        (lambda folder: (folder / "config.json").write_text('{"model_type": "bert"}'), "bert"),
        (shutil.rmtree, "no model folder"),
    ],
)
def test_a_model_that_cannot_be_used_says_why(tmp_path, tiny_model, spoil, message):
    spoil(shutil.copytree(tiny_model, tmp_path / "model"))
    with pytest.raises(crossview.CrossviewError, match=message):
        crossview.load_model(tmp_path / "model")
