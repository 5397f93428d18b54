"""How plain Python loops become machine code. Importing this package imports no Numba.

A `Struct` holds arrays and numbers, and reaches compiled code as one pointer. A `kernel` is a
function that compiled code may call. An `Entry` is a kernel of one struct that Python, or other
compiled code, calls through a `Hook`. With NUMBA_DISABLE_JIT=1 all of it runs as ordinary Python.
"""

from schedlab_core.compiled.entries import Entry, entry
from schedlab_core.compiled.hooks import Hook, fire
from schedlab_core.compiled.kernels import inline_kernel, kernel, small_kernel, users_kernel
from schedlab_core.compiled.struct import Struct, array, integer, nested, real

__all__ = [
    "Entry",
    "Hook",
    "Struct",
    "array",
    "entry",
    "fire",
    "inline_kernel",
    "integer",
    "kernel",
    "nested",
    "real",
    "small_kernel",
    "users_kernel",
]
