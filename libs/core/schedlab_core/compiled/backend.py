"""Teaches Numba about structs and hooks, through its extension API, and compiles entries."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.np.arrayobj import populate_array

from schedlab_core.compiled.cache import CacheFolder
from schedlab_core.compiled.calls import Hook, fire
from schedlab_core.compiled.struct import STRUCTS, ArrayField, Field, NestedField, Struct

# With no runtime there is no reference counting. NumPy's error model raises nothing on division.
# `fastmath` stays off: it would let results differ between processors.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_WORD = ir.IntType(64)


class StructType(types.Type):  # type: ignore[misc]
    """A pointer to the block of the struct whose key is this type's name."""


def _type_of(field: Field) -> Any:
    if isinstance(field, ArrayField):
        return types.Array(numba.from_dtype(field.dtype), field.ndim, "C")
    if isinstance(field, NestedField):
        return StructType(field.kind.key)
    return types.int64 if field.view == "_ints" else types.float64


class _StructAttributes(AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        field = STRUCTS[struct.name].fields.get(name)
        return _type_of(field) if field else None


def _word(builder: Any, block: Any, offset: int, kind: Any = _WORD) -> Any:
    words = builder.bitcast(block, _WORD.as_pointer())
    return builder.bitcast(builder.gep(words, [_WORD(offset)]), kind.as_pointer())


def _get(context: Any, builder: Any, struct: StructType, block: Any, name: str) -> Any:
    field = STRUCTS[struct.name].fields[name]
    kind = _type_of(field)
    if not isinstance(field, ArrayField):
        return builder.load(_word(builder, block, field.offset, context.get_value_type(kind)))
    array = context.make_array(kind)(context, builder)
    shape = [builder.load(_word(builder, block, field.offset + 1 + i)) for i in range(field.ndim)]
    strides = [_WORD(field.dtype.itemsize)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.load(_word(builder, block, field.offset, array.data.type))
    populate_array(array, data, shape, strides, field.dtype.itemsize, meminfo=None)
    return array._getvalue()


def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    field = STRUCTS[signature.args[0].name].fields[name]
    if type(field) is not Field:
        raise TypeError(f"compiled code cannot replace {name}")
    value = context.cast(builder, arguments[1], signature.args[1], _type_of(field))
    builder.store(value, _word(builder, arguments[0], field.offset, value.type))


def _type_fire(typing_context: Any) -> Callable[[Any], Any]:
    return lambda hook: types.int64 if hook == StructType(Hook.key) else None


def _fire(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer = ir.FunctionType(_WORD, [_WORD]).as_pointer()
    function = builder.load(_word(builder, arguments[0], Hook.fields["function"].offset, pointer))
    state = builder.load(_word(builder, arguments[0], Hook.fields["state"].offset))
    return builder.call(function, [state])


extending.register_model(StructType)(extending.models.OpaqueModel)
extending.infer_getattr(_StructAttributes)
extending.lower_getattr_generic(StructType)(_get)
extending.lower_setattr_generic(StructType)(_set)
extending.type_callable(fire)(_type_fire)
extending.lower_builtin(fire, StructType)(_fire)


class _LinkOnly(JITCodeLibrary):  # type: ignore[misc]
    """A kernel's code, which only an entry calls. Numba would optimise and emit it, callees and
    all, at every level of calls; doing that once, for the entry, is several times quicker."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def register_kernel(function: Callable[..., Any], inline: bool) -> None:
    @cache
    def compiled_for(arguments: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.nrt, flags.error_model, flags.forceinline = False, "numpy", inline
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = _LinkOnly(target.codegen(), function.__name__)
        return compiler.compile_extra(typing, target, function, arguments, None, flags, {}, library)

    class Call(AbstractTemplate):  # type: ignore[misc]
        def generic(self, arguments: tuple[Any, ...], keywords: object) -> Any:
            return compiled_for(tuple(map(types.unliteral, arguments))).signature

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = compiled_for(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    infer_global(function)(Call)
    extending.lower_builtin(function, types.VarArg(types.Any))(call)


def compile_entry(
    function: Callable[..., int], state: type[Struct], folder: CacheFolder | None
) -> Any:
    """A C function of one pointer, loaded from the folder if it is there."""
    signature = types.int64(StructType(state.key))
    if folder is None or not folder.prepare():
        return numba.cfunc(signature, **_OPTIONS)(function)
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder.path)
    try:
        return numba.cfunc(signature, cache=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_folder
