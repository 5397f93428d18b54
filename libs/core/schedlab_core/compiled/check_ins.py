"""The machine code with which a kernel checks in, as `stopping` describes."""

from typing import Any

from llvmlite import ir
from numba.core import compiler
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

from schedlab_core.compiled.stopping import CHECK_IN, TICK
from schedlab_core.compiled.struct import CLOCK, SEEN_TICK, Struct

_WORD = ir.IntType(64)


def check_in_if_due(context: Any, builder: Any, struct: Any) -> None:
    block = builder.bitcast(struct, _WORD.as_pointer())
    clock = builder.inttoptr(builder.load(builder.gep(block, [_WORD(CLOCK)])), block.type)
    tick = builder.load_atomic(builder.gep(clock, [_WORD(TICK)]), "monotonic", 8)
    seen = builder.gep(block, [_WORD(SEEN_TICK)])
    with builder.if_then(builder.icmp_signed("!=", tick, builder.load(seen)), likely=False):
        builder.store(tick, seen)
        address = builder.load(builder.gep(clock, [_WORD(CHECK_IN)]))
        check_in = builder.inttoptr(address, ir.FunctionType(_WORD, []).as_pointer())
        failed = builder.icmp_signed("!=", builder.call(check_in, []), _WORD(0))
        with builder.if_then(failed, likely=False):
            context.call_conv.return_exc(builder)


class _NoFields(Struct):
    """Holds the last tick seen, for a function that is given no struct."""


_NO_FIELDS = _NoFields()


class _CheckingLower(Lower):  # type: ignore[misc]
    def pre_block(self, block: Any) -> None:
        super().pre_block(block)
        heads = compute_cfg_from_blocks(self.blocks).loops()
        if any(self.blocks[label] is block for label in heads):
            struct = _WORD(_NO_FIELDS.address).inttoptr(_WORD.as_pointer())
            check_in_if_due(self.context, self.builder, struct)


@register_pass(mutates_CFG=True, analysis_only=False)
class _CheckingLowering(NativeLowering):  # type: ignore[misc]
    _name = "schedlab_checking_lowering"
    lowering_class = _CheckingLower


class CheckingCompiler(compiler.CompilerBase):  # type: ignore[misc]
    """Makes a function check in at the head of every loop."""

    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_CheckingLowering if step is NativeLowering else step, about)
            for step, about in manager.passes
        ]
        manager.finalize()
        return [manager]
