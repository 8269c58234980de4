"""Lets a program name its own phases. Without mpitap, all of this does nothing.

    with mpitap.phase("solve"):
        ...

    @mpitap.phase
    def assemble():
        ...

Phases belong to the calling thread, and nest. This file needs nothing else, so a program may keep a copy.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, overload

__all__ = ["phase", "phase_begin", "phase_end"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _find_mark() -> Callable[[bytes | None], None]:
    try:
        import ctypes

        mark = ctypes.PyDLL(None).mpitap_phase  # keeps the GIL, so a mark lets no other thread in
    except (ImportError, AttributeError, OSError, TypeError):
        return lambda name: None
    mark.argtypes = [ctypes.c_char_p]
    mark.restype = None
    return mark


_mark = _find_mark()


def phase_begin(name: str) -> None:
    """Begins a phase of this thread."""
    _mark(str(name).encode(errors="backslashreplace"))


def phase_end() -> None:
    """Ends this thread's innermost phase."""
    _mark(None)


class _Phase(contextlib.ContextDecorator):
    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        phase_begin(self._name)

    def __exit__(self, *exception: object) -> None:
        phase_end()


@overload
def phase(name: str, /) -> _Phase: ...
@overload
def phase(function: _Function, /) -> _Function: ...
def phase(subject: Any, /) -> Any:
    """A context manager or a decorator. As a bare `@phase`, it takes the function's name."""
    if callable(subject):
        return _Phase(getattr(subject, "__qualname__", type(subject).__qualname__))(subject)
    return _Phase(subject)
