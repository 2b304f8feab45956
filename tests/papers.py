"""Skipping the tests that need a paper's folder, in a copy of crossview from which it was deleted.

A paper's own tests lie in tests/methods/, and go with it. This is for the few others that need a
method by their nature, such as those of a stored model that has parts of several.
"""

from pathlib import Path

import pytest

import crossview
from crossview.method_registry import METHOD_DESIGNS, METHOD_RECIPES

FORMAT_1_DESIGNS = ("cclm", "jsfusion", "multi-level")  # of the model in tests/formats/1

_ADDRESSES = METHOD_DESIGNS | METHOD_RECIPES
_METHODS_FOLDER = Path(crossview.__file__).with_name("methods")


def is_available(name):
    """Tell whether the code of a design or a recipe is here. The product's own always is."""
    if name not in _ADDRESSES:
        return True
    folder = _ADDRESSES[name].partition(".")[0]
    return (_METHODS_FOLDER / folder / "__init__.py").exists()


def skip_without(*names):
    """Skip the running test unless the code of each of these designs or recipes is here."""
    for name in names:
        if not is_available(name):
            pytest.skip(f"the method of {name} was deleted")
