"""Refusing bad arguments: those whose type does not fit their annotation, and bad queries."""

import functools
import inspect
import numbers
import reprlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from types import UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin

import numpy as np

from crossview.errors import UsageError
from crossview.models.text import clean_text

MAX_QUERY_CHARACTERS = 10_000

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Numbers often come out of NumPy, and a flag may be 0 or 1.
_ALSO_ACCEPTED: dict[type, Any] = {
    int: numbers.Integral,
    float: numbers.Real,
    bool: (numbers.Integral, np.bool_),
}
_UNIONS = (UnionType, Union)
_COLLECTIONS = (Iterable, Collection, Sequence)
_NAMES = {
    "int": "a whole number",
    "float": "a number",
    "bool": "True or False",
    "str": "a string",
    "PathLike": "a path",
    "Image": "a PIL image",
    "Callable": "a function",
    "Encoder": "an Encoder",
    "NoneType": "None",
    "tuple": "a pair of numbers",
}


def check_query_text(text: str | None, may_be_empty: bool = False) -> None:
    """Refuse a description that is too long, or that has no words."""
    if text and len(text) > MAX_QUERY_CHARACTERS:
        raise UsageError(f"The query is longer than {MAX_QUERY_CHARACTERS:,} characters.")
    if not may_be_empty and not clean_text(text or ""):
        raise UsageError("The query is empty; give some words, or a picture to search by.")


def checked(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a function raise `UsageError` for an argument that does not fit its annotation."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def check_and_call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        call = signature.bind(*args, **kwargs)
        for name, value in call.arguments.items():
            parameter = signature.parameters[name]
            if parameter.annotation is parameter.empty:
                continue
            if isinstance(value, Iterator):  # looking at its elements would use it up
                value = call.arguments[name] = list(value)
            values = value if parameter.kind is parameter.VAR_POSITIONAL else [value]
            for each in values:
                if not _fits(each, parameter.annotation):
                    raise UsageError(
                        f"{name} has to be {_in_words(parameter.annotation)}, not {reprlib.repr(each)}."
                    )
        return function(*call.args, **call.kwargs)

    return check_and_call


def _fits(value: Any, annotation: Any) -> bool:
    kind = get_origin(annotation) or annotation
    parts = get_args(annotation)
    if kind in _UNIONS:
        return any(_fits(value, part) for part in parts)
    if kind in _COLLECTIONS:
        return _has_elements(value) and all(_fits(element, parts[0]) for element in value)
    if kind is tuple:
        return _has_elements(value) and len(value) == len(parts) and all(map(_fits, value, parts))
    return isinstance(value, _ALSO_ACCEPTED.get(kind, kind))


def _has_elements(value: Any) -> bool:
    return np.iterable(value) and not isinstance(value, str | bytes | Mapping)


def _in_words(annotation: Any) -> str:
    kind = get_origin(annotation) or annotation
    parts = get_args(annotation)
    if kind in _UNIONS:
        return " or ".join(map(_in_words, parts))
    if kind in _COLLECTIONS:
        return f"a list in which each is {_in_words(parts[0])}"
    return _NAMES.get(kind.__name__, f"a {kind.__name__}")
