"""Teaches Numba about structs and hooks, and turns entries into LLVM."""

import operator
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, compiler, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.np.arrayobj import load_item, store_item

from schedlab_core.compiled.check_ins import CheckingCompiler, check_in_if_due
from schedlab_core.compiled.hooks import Hook, fire
from schedlab_core.compiled.kernels import Kind
from schedlab_core.compiled.stopping import FAILED
from schedlab_core.compiled.struct import (
    STRUCTS,
    ArrayField,
    Field,
    NestedField,
    Struct,
)

_WORD = ir.IntType(64)


class StructType(types.Type):  # type: ignore[misc]
    """A pointer to the block of the struct whose key is this type's name."""


class _FieldArray(types.Array):  # type: ignore[misc]
    """A struct's array. It takes no negative index, which saves a test at every use."""


@cache
def _type_of(field: Field) -> Any:
    if isinstance(field, ArrayField):
        item = numba.from_dtype(field.dtype)
        return _FieldArray(item, field.ndim, "C", name=f"field({item}, {field.ndim})")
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


def _fixed_word(builder: Any, block: Any, offset: int, kind: Any = _WORD) -> Any:
    """One that compiled code never sets. LLVM would else read it again after every store."""
    value = builder.load(_word(builder, block, offset, kind))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


def _get(context: Any, builder: Any, struct: StructType, block: Any, name: str) -> Any:
    field = STRUCTS[struct.name].fields[name]
    kind = _type_of(field)
    if isinstance(field, NestedField):
        return _fixed_word(builder, block, field.offset, context.get_value_type(kind))
    if not isinstance(field, ArrayField):
        return builder.load(_word(builder, block, field.offset, context.get_value_type(kind)))
    shape = [_fixed_word(builder, block, field.offset + 1 + i) for i in range(field.ndim)]
    strides = [_WORD(field.dtype.itemsize)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array, place = (
        context.get_constant_null(kind),
        context.data_model_manager[kind].get_field_position,
    )
    pointer = array.type.elements[place("data")]
    for value, where in (
        (_fixed_word(builder, block, field.offset, pointer), place("data")),
        (reduce(builder.mul, shape), place("nitems")),
        (strides[-1], place("itemsize")),
        *((length, (place("shape"), axis)) for axis, length in enumerate(shape)),
        *((stride, (place("strides"), axis)) for axis, stride in enumerate(strides)),
    ):
        array = builder.insert_value(array, value, where)
    return array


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


def _index_as_unsigned(operation: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, index, *value = signature.args
        if index == types.int64 and array.ndim == 1:  # the usual case, with far less to compile
            place = context.data_model_manager[array].get_field_position("data")
            item = builder.gep(builder.extract_value(arguments[0], place), [arguments[1]])
            if not value:
                return load_item(context, builder, array, item)
            stored = context.cast(builder, arguments[2], value[0], array.dtype)
            store_item(context, builder, array, stored, item)
            return context.get_dummy_value()
        if index == types.int64:
            index = types.uint64
        elif index == types.UniTuple(types.int64, 2):
            index = types.UniTuple(types.uint64, 2)
        plain = signature.return_type(types.Array(array.dtype, array.ndim, "C"), index, *value)
        return context.get_function(operation, plain)(builder, arguments)

    return lower


for _index in (types.Integer, types.BaseTuple):
    _read, _write = operator.getitem, operator.setitem
    extending.lower_builtin(_read, _FieldArray, _index)(_index_as_unsigned(_read))
    extending.lower_builtin(_write, _FieldArray, _index, types.Any)(_index_as_unsigned(_write))
extending.register_model(_FieldArray)(extending.models.ArrayModel)
extending.register_model(StructType)(extending.models.OpaqueModel)
extending.infer_getattr(_StructAttributes)
extending.lower_getattr_generic(StructType)(_get)
extending.lower_setattr_generic(StructType)(_set)
extending.type_callable(fire)(_type_fire)
extending.lower_builtin(fire, StructType)(_fire)


class _Unlinked(JITCodeLibrary):  # type: ignore[misc]
    """Numba would link, optimise and emit each kernel, callees and all, at every level of calls.
    Doing that once, for the whole entry, is several times quicker."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.texts: list[str] = []

    def add_ir_module(self, module: Any) -> None:
        self.texts.append(str(module))

    def finalize(self) -> None:
        self._finalized = True

    def link(self) -> str:
        """LLVM's text of this library, and of all that it calls."""
        whole, seen, coming = self._final_module, {self}, [self]
        while coming:
            library = coming.pop()
            if not isinstance(library, _Unlinked):  # one of Numba's own, which is complete
                whole.link_in(library._get_module_for_linking(), preserve=True)
                continue
            for text in library.texts:
                whole.link_in(llvm.parse_assembly(cgutils.normalize_ir_text(text)))
            coming += [
                each for each in dict.fromkeys(library._linking_libraries) if each not in seen
            ]
            seen.update(library._linking_libraries)
        whole.verify()
        return str(whole)


class _Compiler(compiler.CompilerBase):  # type: ignore[misc]
    """Only the passes that plain loops need. One of the others refuses an attribute `view`."""

    def define_pipelines(self) -> list[Any]:
        manager = PassManager("kernel")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.GenericRewrites,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            manager.add_pass(step)
        manager.finalize()
        return [manager]


def _compile(
    function: Callable[..., Any], arguments: tuple[Any, ...], inline: bool, checks: bool = False
) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    # With no runtime there is no reference counting. NumPy's error model raises nothing on
    # division. `fastmath` stays off: it would let results differ between processors.
    flags.nrt, flags.error_model, flags.forceinline = False, "numpy", inline
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _Unlinked(target.codegen(), function.__name__)
    pipeline = CheckingCompiler if checks else _Compiler
    return compiler.compile_extra(
        typing, target, function, arguments, None, flags, {}, library, pipeline
    )


@cache
def register_kernel(function: Callable[..., Any], kind: Kind) -> None:
    compiled_for = cache(
        partial(_compile, function, inline=kind == "inline", checks=kind == "users")
    )

    class Call(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: tuple[Any, ...], keywords: object) -> Any:
            return compiled_for(tuple(map(types.unliteral, arguments))).signature

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = compiled_for(signature.args)
        context.add_linking_libs([result.library])
        if kind == "plain" and signature.args and isinstance(signature.args[0], StructType):
            check_in_if_due(context, builder, arguments[0])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    infer_global(function, types.Function(Call))
    extending.lower_builtin(function, types.VarArg(types.Any))(call)


@global_compiler_lock  # type: ignore[untyped-decorator]
def translate(function: Callable[..., int], state: type[Struct], symbol: str) -> str:
    """LLVM's text of a C function of one pointer, which returns FAILED if the entry raises."""
    result = _compile(function, (StructType(state.key),), inline=True)
    context, signature = result.target_context, result.signature
    module = context.create_module(symbol)
    pointer = context.get_value_type(signature.args[0])
    wrapper = ir.Function(module, ir.FunctionType(_WORD, [pointer]), symbol)
    builder = ir.IRBuilder(wrapper.append_basic_block())
    status, value = context.call_internal_no_propagate(
        builder, result.fndesc, signature, wrapper.args
    )
    value = context.cast(builder, value, signature.return_type, types.int64)
    builder.ret(builder.select(status.is_error, _WORD(FAILED), value))
    library = _Unlinked(context.codegen(), symbol)
    library.add_ir_module(module)
    library.add_linking_library(result.library)
    return library.link()
