"""Keys for finished work. They are made from every field of a dataclass, so none can be forgotten."""

import hashlib
from collections.abc import Iterator, Mapping, Set
from dataclasses import fields, is_dataclass
from numbers import Real
from typing import Any

import numpy as np


def fingerprint(*values: Any) -> str:
    """A short digest of dataclasses, containers, arrays, numbers and text. It is the same in any process."""
    digest = hashlib.blake2b(digest_size=8)
    for piece in _pieces(values):
        digest.update(piece)
    return digest.hexdigest()


def _pieces(value: Any) -> Iterator[bytes | memoryview]:
    if is_dataclass(value):
        yield from _pieces([getattr(value, field.name) for field in fields(value)])
    elif isinstance(value, Mapping):
        yield from _pieces([*value.items()])
    elif isinstance(value, Set):
        yield from _pieces(sorted(value))
    elif isinstance(value, list | tuple | range):
        yield f"[{len(value)}]".encode()
        for item in value:
            yield from _pieces(item)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode()
        yield np.ascontiguousarray(value).data
    elif isinstance(value, Real | np.bool_):  # a file may give back 5 as 5.0
        yield f"{float(value)};".encode()
    elif isinstance(value, str):
        yield repr(str(value)).encode()
    elif value is None:
        yield b"None"
    else:
        raise TypeError(f"a {type(value).__name__} has no fingerprint")
