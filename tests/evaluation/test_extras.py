"""What evaluation does in a base install, which has no torch, transformers or matplotlib."""

import subprocess
import sys

import pytest
from samples import write_rows

import crossview

ABSENT_PACKAGES = ("torch", "transformers", "matplotlib")
MAIN_WITHOUT_EXTRAS = f"""
import sys
sys.modules.update(dict.fromkeys({ABSENT_PACKAGES}))
from crossview.cli import main
main(sys.argv[1:])
"""


@pytest.fixture
def manifest(photos, tmp_path):
    rows = [
        {"media": photos / "a.jpg", "text": "a dog", "label": "dog"},
        {"media": photos / "b.JPG", "text": "a cat", "label": "cat"},
    ]
    return write_rows(tmp_path / "rows.jsonl", rows)


def run_without_extras(*arguments):
    """Run the command line in a process in which importing any of those packages fails."""
    command = [sys.executable, "-c", MAIN_WITHOUT_EXTRAS, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_captions_labels_and_classify_need_no_extra(tiny_model, manifest, photos, monkeypatch):
    monkeypatch.setenv("CROSSVIEW_RUNTIME", "openvino")
    encoder = crossview.load_model(tiny_model)  # preparing this model's graphs does need torch
    encoder.encode_text(["a dog"])
    encoder.encode_images([photos / "a.jpg"])

    evaluated = run_without_extras("eval", manifest, "--model", tiny_model)
    assert evaluated.returncode == 0, evaluated.stderr
    assert "R@1" in evaluated.stdout
    assert "accuracy" in evaluated.stdout

    classified = run_without_extras("classify", photos, "--labels=dog,cat", "--model", tiny_model)
    assert classified.returncode == 0, classified.stderr


def test_a_report_names_its_extra_before_any_work(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(crossview.CrossviewError, match="needs the train extra"):
        crossview.evaluate(tmp_path / "unread.jsonl", tiny_model, report=tmp_path / "report")
    assert not (tmp_path / "report").exists()


def test_a_linear_probe_names_its_extra(tiny_model, manifest, monkeypatch):
    monkeypatch.setenv("CROSSVIEW_RUNTIME", "openvino")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(crossview.CrossviewError, match="probe needs the torch extra"):
        crossview.evaluate(manifest, tiny_model, "linear-probe", train=manifest)
