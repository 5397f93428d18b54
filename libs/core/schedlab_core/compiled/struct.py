"""Named arrays and numbers that Python and compiled code share.

Numba passes a tuple of arrays word by word, and counts references at every use. A struct is a
block of memory that Python fills and owns, so a call passes one pointer and counts nothing.
"""

import ctypes
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from schedlab_core.compiled.stopping import CLOCK_ADDRESS

STRUCTS: dict[str, type["Struct"]] = {}
SEEN_TICK, CLOCK, _FIRST_FIELD = range(3)
"""The words that every block begins with. See `stopping`."""


class Field:
    """A number in the block."""

    words = 1
    offset = 0
    name = ""

    def __init__(self, view: str = "_ints") -> None:
        self.view = view

    def __get__(self, struct: "Struct", owner: type) -> Any:
        return struct.__dict__[self.view][self.offset]

    def __set__(self, struct: "Struct", value: Any) -> None:
        struct.__dict__[self.view][self.offset] = value


class NestedField(Field):
    """A pointer to another struct."""

    def __init__(self, kind: type["Struct"]) -> None:
        self.kind = kind

    def __get__(self, struct: "Struct", owner: type) -> Any:
        return struct.__dict__[self.name]

    def __set__(self, struct: "Struct", value: "Struct") -> None:
        if not isinstance(value, self.kind):
            raise TypeError(f"{self.name} takes a {self.kind.__name__}")
        struct.__dict__[self.name] = value
        struct._ints[self.offset] = value.address


class ArrayField(Field):
    """An array's address and shape."""

    def __init__(self, dtype: DTypeLike, ndim: int) -> None:
        self.dtype, self.ndim, self.words = np.dtype(dtype), ndim, 1 + ndim

    def __get__(self, struct: "Struct", owner: type) -> Any:
        return struct.__dict__[self.name]

    def __set__(self, struct: "Struct", value: Any) -> None:
        if not (
            isinstance(value, np.ndarray)
            and value.dtype == self.dtype
            and value.ndim == self.ndim
            and value.flags.c_contiguous
        ):
            raise TypeError(f"{self.name} takes a contiguous {self.ndim}-d array of {self.dtype}")
        struct.__dict__[self.name] = value
        words, word = struct._ints, self.offset
        words[word] = _address(value)
        for length in value.shape:
            word += 1
            words[word] = length


def _address(values: Any) -> int:
    """`values.ctypes.data`, ten times quicker: the first field of NumPy's PyArrayObject."""
    return ctypes.c_int64.from_address(id(values) + object.__basicsize__).value


def integer() -> Any:
    return Field()


def real() -> Any:
    return Field("_reals")


def array(dtype: DTypeLike = np.int64, ndim: int = 1) -> Any:
    return ArrayField(dtype, ndim)


def nested(kind: type["Struct"]) -> Any:
    return NestedField(kind)


class Struct:
    """Numbers start at 0. Compiled code may set numbers, but no array or nested struct.

    It must give an array no negative index.
    """

    fields: ClassVar[dict[str, Field]] = {}
    key: ClassVar[str]
    _words: ClassVar[int]

    def __init_subclass__(cls) -> None:
        cls.fields = {name: field for name, field in vars(cls).items() if isinstance(field, Field)}
        cls._words = _FIRST_FIELD
        for name, field in cls.fields.items():
            field.name, field.offset = name, cls._words
            cls._words += field.words
        cls.key = f"{cls.__module__}.{cls.__qualname__}"
        STRUCTS[cls.key] = cls

    def __init__(self, **values: Any) -> None:
        block = np.zeros(self._words, np.int64)
        block[CLOCK] = CLOCK_ADDRESS
        self.address: int = block.ctypes.data
        self._ints: Any = block.data
        self._reals: Any = block.view(np.float64).data
        # An unset pointer would crash compiled code, with no traceback.
        missing = [
            name
            for name, field in self.fields.items()
            if type(field) is not Field and name not in values
        ]
        if missing or values.keys() - self.fields.keys():
            raise TypeError(f"{self.key} has the fields {list(self.fields)}; got {list(values)}")
        for name, value in values.items():
            setattr(self, name, value)
