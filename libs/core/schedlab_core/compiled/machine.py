"""From LLVM's text to object code, and from that to a function. Loading needs no Numba, whose
import and start take longer than most runs."""

import ctypes
import os
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm


class ObjectCode(NamedTuple):
    content: bytes
    stands_alone: bool
    """It calls nothing but the C library, so a process without Numba can load it."""


@cache
def processor() -> tuple[str, str]:
    """Its name and features. NUMBA_CPU_NAME=generic gives code that runs on any of its family."""
    if name := os.environ.get("NUMBA_CPU_NAME"):
        return name, ""
    try:
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    except RuntimeError:
        return "generic", ""


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    reloc = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(
        *processor(), opt=3, reloc=reloc, codemodel="jitdefault", jit=True
    )


def emit(text: str, symbol: str) -> ObjectCode:
    module, machine = llvm.parse_assembly(text), _machine()
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != symbol:
            value.linkage = "internal"
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(3))
    passes.getModulePassManager().run(module, passes)
    needed = [f.name for f in module.functions if f.is_declaration and f.name[:5] != "llvm."]
    process = ctypes.pythonapi
    return ObjectCode(machine.emit_object(module), all(hasattr(process, name) for name in needed))


@cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())


def load(content: bytes, symbol: str) -> int:
    """The function's address. It stays loaded for as long as the process lives."""
    engine = _engine()
    engine.add_object_file(llvm.ObjectFileRef.from_data(content))
    engine.finalize_object()
    return int(engine.get_function_address(symbol))
