"""The product finds a method by name, and imports no more of it than it needs."""

import subprocess
import sys

import pytest
from papers import is_available, skip_without

import crossview
from crossview.configs import config_class
from crossview.method_registry import METHOD_DESIGNS, METHOD_RECIPES, load_from_method


def modules_imported_by(code):
    """Run code in a new process, and return the names of all the modules that it imported."""
    script = f"{code}\nimport sys\nprint(*sys.modules)"
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout.split()


@pytest.fixture
def delete(monkeypatch):
    """A function that makes a method's module fail to import, as if its folder were gone."""

    def delete(module):
        monkeypatch.setitem(sys.modules, f"crossview.methods.{module}", None)

    return delete


@pytest.mark.parametrize("design", METHOD_DESIGNS)
def test_each_design_is_entered_under_its_own_name(design):
    skip_without(design)
    assert config_class(design).design == design


@pytest.mark.parametrize("name", METHOD_RECIPES)
def test_each_recipe_is_found(name):
    skip_without(name)
    recipe = load_from_method(METHOD_RECIPES[name], name)
    assert issubclass(recipe, crossview.Recipe)


def test_the_configurations_and_their_inputs_need_no_torch():
    designs = [design for design in METHOD_DESIGNS if is_available(design)]
    folders = {METHOD_DESIGNS[design].partition(".")[0] for design in designs}
    lines = [f"import crossview.methods.{folder}.config" for folder in folders]
    lines += [f"import crossview.methods.{folder}.inputs" for folder in folders]
    assert "torch" not in modules_imported_by("\n".join(lines))


def test_the_product_imports_no_method():
    modules = modules_imported_by(
        "import crossview.cli, crossview.web.app, crossview.evaluation.tasks\n"
        "import crossview.recipes.registry, crossview.recipes.contrastive"
    )
    assert [name for name in modules if name.startswith("crossview.methods")] == []


def test_a_design_names_the_method_that_it_lacks(delete):
    delete("cclm.config")
    with pytest.raises(crossview.CrossviewError, match=r"swin part needs .*methods/cclm"):
        config_class("swin")


def test_a_recipe_names_the_method_that_it_lacks(delete, photos, tmp_path):
    delete("kelip.recipe")
    with pytest.raises(crossview.CrossviewError, match=r"recipe mae needs .*methods/kelip"):
        crossview.train("mae", photos, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_paper_preset_of_contrastive_names_the_method_that_it_lacks(delete, photos, tmp_path):
    delete("kelip.settings")
    with pytest.raises(crossview.CrossviewError, match=r"paper preset .*methods/kelip"):
        crossview.train("contrastive", photos, tmp_path / "out", preset="paper")
    assert not (tmp_path / "out").exists()
