"""Any sequence of changes to a folder and commands, against a dictionary."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test
from samples import picture, save_photo, tiny_checkpoint

import crossview

NAMES = st.sampled_from(["a.png", "b.png", "c'%.png", "trip/a.png", "trip/d.png", "trip/day/e.png"])
SEEDS = st.integers(0, 5)


class Library(RuleBasedStateMachine):
    def __init__(self, work, models):
        super().__init__()
        work = Path(tempfile.mkdtemp(dir=work))
        self.folder, self.models, self.model = work / "photos", models, 0
        self.index = crossview.Index(work / "index", models[0])
        self.files = {
            "stays.png": 99,
            "a.png": 0,
            "trip/a.png": 1,
        }  # a folder with nothing left counts as unplugged
        self.forgotten, self.scanned = set(), set()
        for name, seed in self.files.items():
            save_photo(self.folder / name, seed)
        self.scan()

    def pick(self, data):
        return data.draw(
            st.sampled_from(sorted(self.files.keys() - self.forgotten - {"stays.png"}))
        )

    def has_files(self):
        return len(self.files) > len(self.forgotten) + 1

    @rule(name=NAMES, seed=SEEDS)
    def add_or_edit(self, name, seed):
        save_photo(self.folder / name, seed)
        self.files[name] = seed

    @precondition(has_files)
    @rule(data=st.data(), name=NAMES, is_moved=st.booleans())
    def move_or_copy(self, data, name, is_moved):
        if (source := self.pick(data)) != name:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (shutil.move if is_moved else shutil.copy)(self.folder / source, self.folder / name)
            self.files[name] = self.files.pop(source) if is_moved else self.files[source]

    @precondition(has_files)
    @rule(data=st.data())
    def delete(self, data):
        (self.folder / (name := self.pick(data))).unlink()
        del self.files[name]

    @precondition(has_files)
    @rule(data=st.data())
    def forget(self, data):
        self.index.forget(self.folder / (name := self.pick(data)))
        self.forgotten.add(name)
        self.scanned.clear()
        assert all(self.folder / name not in (hit.path, *hit.copies) for hit in self.index.browse())

    @precondition(lambda self: self.forgotten)
    @rule()
    def name_the_forgotten_again(self):
        self.index.add([self.folder / name for name in self.forgotten])
        self.forgotten.clear()

    @rule()
    def use_the_other_model(self):
        self.model = 1 - self.model
        self.index.use(self.models[self.model].model.name)
        self.scanned.clear()

    @rule()
    def scan(self):
        expected = {name: seed for name, seed in self.files.items() if name not in self.forgotten}
        report = self.index.add([self.folder])
        assert not report.failed
        assert report.encoded <= len(set(expected.values()) - self.scanned)
        self.scanned = set(expected.values())

        encoder, hits = self.models[self.model], self.index.search(like=picture(50))
        query, *vectors = encoder.encode_images(
            [picture(seed) for seed in (50, *expected.values())]
        )
        found = [
            (str(path.relative_to(self.folder)), hit.score)
            for hit in hits
            for path in (hit.path, *hit.copies)
        ]
        assert sorted(name for name, _ in found) == sorted(expected)
        assert len(hits) == len(self.scanned)
        np.testing.assert_allclose(
            [dict(found)[name] for name in expected], vectors @ query, atol=2e-3
        )

    def teardown(self):
        self.scan()
        assert crossview.diagnose(self.index.folder).problems == []


def test_the_index_follows_any_sequence_of_changes(tmp_path, tiny_model):
    models = [
        crossview.load_model(each)
        for each in (tiny_model, tiny_checkpoint(tmp_path / "other", "siglip", 1))
    ]
    few = {
        "max_examples": 12,
        "stateful_step_count": 20,
        "suppress_health_check": list(HealthCheck),
    }
    run_state_machine_as_test(
        lambda: Library(tmp_path, models),
        settings=settings(derandomize=True, deadline=None, database=None, **few),
    )
