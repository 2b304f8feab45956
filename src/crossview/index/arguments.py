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
_ACCEPTED_TYPES: dict[type, Any] = {
    int: numbers.Integral,
    float: numbers.Real,
    bool: (numbers.Integral, np.bool_),
}
_UNIONS = (UnionType, Union)
_COLLECTIONS = (Iterable, Collection, Sequence)
# What an error message calls each type, by the name of its class.
_TYPES_IN_WORDS = {
    "int": "a whole number",
    "float": "a number",
    "bool": "True or False",
    "str": "a string",
    "PathLike": "a path",
    "Image": "a PIL image",
    "ndarray": "a NumPy vector",
    "Callable": "a function",
    "Encoder": "an Encoder",
    "NoneType": "None",
    "tuple": "a pair of numbers",
}


def check_query_text(text: str | None, may_be_empty: bool = False) -> None:
    """Refuse a description that is too long, or that has no words."""
    text = text or ""
    if len(text) > MAX_QUERY_CHARACTERS:
        raise UsageError(f"The query is longer than {MAX_QUERY_CHARACTERS:,} characters.")
    if not may_be_empty and not clean_text(text):
        raise UsageError("The query is empty; give some words, a picture or a filter.")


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
                call.arguments[name] = list(value)
            _check_argument(parameter, call.arguments[name])
        return function(*call.args, **call.kwargs)

    return check_and_call


def _check_argument(parameter: inspect.Parameter, argument: Any) -> None:
    # The annotation of `*args` is that of each of its values.
    values = argument if parameter.kind is parameter.VAR_POSITIONAL else [argument]
    for value in values:
        if not _fits(value, parameter.annotation):
            expected = _in_words(parameter.annotation)
            raise UsageError(f"{parameter.name} has to be {expected}, not {reprlib.repr(value)}.")


def _fits(value: Any, annotation: Any) -> bool:
    """Tell whether a value has the annotated type, and its elements have theirs."""
    outer_type, inner_types = _split_annotation(annotation)
    if outer_type in _UNIONS:
        return any(_fits(value, option) for option in inner_types)
    if outer_type in _COLLECTIONS:
        return _fits_collection(value, inner_types[0])
    if outer_type is tuple:
        return _fits_tuple(value, inner_types)
    return isinstance(value, _ACCEPTED_TYPES.get(outer_type, outer_type))


def _fits_collection(value: Any, element_type: Any) -> bool:
    if not _has_elements(value):
        return False
    return all(_fits(element, element_type) for element in value)


def _fits_tuple(value: Any, element_types: tuple[Any, ...]) -> bool:
    if not _has_elements(value) or len(value) != len(element_types):
        return False
    return all(_fits(element, element_type) for element, element_type in zip(value, element_types))


def _has_elements(value: Any) -> bool:
    """Tell whether a value can stand for a list. Text and mappings cannot, though they iterate."""
    return np.iterable(value) and not isinstance(value, str | bytes | Mapping)


def _in_words(annotation: Any) -> str:
    """Describe an annotation for an error message, such as "a path or None"."""
    outer_type, inner_types = _split_annotation(annotation)
    if outer_type in _UNIONS:
        return " or ".join(_in_words(option) for option in inner_types)
    if outer_type in _COLLECTIONS:
        return f"a list in which each is {_in_words(inner_types[0])}"
    return _TYPES_IN_WORDS.get(outer_type.__name__, f"a {outer_type.__name__}")


def _split_annotation(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    """Split `Sequence[int]` into `Sequence` and `(int,)`. A plain type has no inner types."""
    outer_type = get_origin(annotation)
    if outer_type is None:
        return annotation, ()
    return outer_type, get_args(annotation)
