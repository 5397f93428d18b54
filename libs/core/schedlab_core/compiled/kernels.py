"""Marking the functions that compiled code may call."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
Kind = Literal["plain", "small", "inline", "users"]
unregistered: list[tuple[Callable[..., Any], Kind]] = []


def kernel(function: Function) -> Function:
    """Let compiled code call this function. It may allocate nothing and raise nothing.

    If its first argument is a struct, a call to it is a place where the entry can be stopped.
    Every loop that could take a second must make such a call. Numba cannot type `:=` in a
    condition.
    """
    unregistered.append((function, "plain"))
    return function


def small_kernel(function: Function) -> Function:
    """A kernel that is called often, for one task or one node. No entry stops at it."""
    unregistered.append((function, "small"))
    return function


def inline_kernel(function: Function) -> Function:
    """A small kernel that is called for every node."""
    unregistered.append((function, "inline"))
    return function


def users_kernel(function: Function) -> Function:
    """A kernel whose loops may never end, so that each can be stopped. It cannot be cached."""
    unregistered.append((function, "users"))
    return function
