"""What a base install does when something needs torch. .ci/installs runs a real one."""

import sys

import pytest

import crossview
from crossview.models.runtime import choice
from crossview.models.sources import find_model
from crossview.models.speech import Transcriber
from crossview.models.text import Tokenizer

TORCH_ADVICE = r'pip install "\.\[torch\]"'


@pytest.fixture
def remove_torch(tmp_path, monkeypatch):
    """Give a function after which torch seems not to be installed, and no graph is prepared."""

    def remove():
        monkeypatch.setitem(sys.modules, "torch", None)
        monkeypatch.setenv("CROSSVIEW_RUNTIME", "auto")
        monkeypatch.setenv("CROSSVIEW_CACHE", str(tmp_path / "cache"))

    return remove


@pytest.mark.parametrize("runtime", ["torch", "reference"])
def test_a_torch_runtime_is_refused_before_the_model_is_looked_for(remove_torch, runtime):
    remove_torch()
    with pytest.raises(crossview.CrossviewError, match=TORCH_ADVICE):
        crossview.load_model("no such folder", runtime)


def test_another_checkpoint_is_refused_before_an_index_is_made(
    tiny_model, photos, run, remove_torch
):
    remove_torch()
    outcome = run("index", photos, "--model", tiny_model)
    assert outcome.code == 1
    assert '".[torch]"' in outcome.err
    assert not crossview.Index().store.exists()


def test_doctor_names_the_extra_that_the_index_s_model_needs(index, photos, run, remove_torch):
    index.add([photos])
    remove_torch()
    (diagnosis,) = run("doctor", "--json").lines
    assert "torch" not in diagnosis["extras"]
    (problem,) = diagnosis["problems"]
    assert '".[torch]"' in problem


def test_transcribing_names_its_extra(remove_torch):
    remove_torch()
    with pytest.raises(crossview.CrossviewError, match=r'".\[speech\]"'):
        Transcriber()


def test_a_json_tokenizer_names_its_extra_and_is_not_called_damaged(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(crossview.CrossviewError, match=TORCH_ADVICE):
        Tokenizer(tmp_path / "tokenizer.json", config=None)


def test_a_gpu_is_mentioned_but_the_cpu_is_used(tiny_model, remove_torch, monkeypatch):
    monkeypatch.setattr(choice, "_may_have_gpu", lambda: True)
    assert choice.gpu_hint() is None
    remove_torch()
    assert '".[torch]"' in choice.gpu_hint()
    assert choice.runtime_name(find_model(tiny_model).image, "auto", 0).startswith("openvino")


def test_without_a_gpu_there_is_no_hint(remove_torch, monkeypatch):
    monkeypatch.setattr(choice, "_may_have_gpu", lambda: False)
    remove_torch()
    assert choice.gpu_hint() is None
