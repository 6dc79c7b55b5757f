"""Machine instructions that Python has no words for (library)."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# An intrinsic is called without its first argument, so its signature would mislead.
instruction: Callable[[Any], Callable[..., Any]] = intrinsic


def address(context: Any, builder: Any, kind: Any, array: Any, index: list[Any]) -> Any:
    """Point at ``array[index]``, and check the bounds if numba is asked to."""
    parts = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(
        context, builder, kind, parts, index, boundscheck=context.enable_boundscheck
    )


def emit_prefetch(context: Any, builder: Any, signature: Any, values: Any) -> None:
    array, *index = values
    item = address(context, builder, signature.args[0], array, index)
    byte = builder.bitcast(item, cgutils.voidptr_t)
    flag = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [byte.type, flag, flag, flag])
    function = builder.module.declare_intrinsic("llvm.prefetch", [byte.type], kind)
    # The flags say: it will be read, keep it in every cache, and it is data.
    builder.call(function, [byte, flag(0), flag(3), flag(1)])


@instruction
def prefetch(typing: Any, table: Any, row: Any, column: Any) -> Any:
    """Start to fetch ``table[row, column]`` from memory, and do not wait for it."""
    return types.void(table, types.int64, types.int64), emit_prefetch


@instruction
def prefetch_flat(typing: Any, flat: Any, place: Any) -> Any:
    """Do the same for ``flat[place]``."""
    return types.void(flat, types.int64), emit_prefetch


def update_four(flat: Any, operation: str) -> Any:
    """Return the types and the code that "add" a row to a bin, or "sub" it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        array, place, gradient, hessian, weight = values
        vector = ir.VectorType(ir.IntType(64), 4)
        amounts = vector([1, 1, 1, 1])
        for lane, value in [(0, gradient), (1, hessian), (3, weight)]:
            amounts = builder.insert_element(amounts, value, ir.IntType(32)(lane))
        first = address(context, builder, flat, array, [place])
        pointer = builder.bitcast(first, vector.as_pointer())
        sums = builder.load(pointer, align=8)
        builder.store(getattr(builder, operation)(sums, amounts), pointer, align=8)

    return types.void(flat, types.int64, types.int64, types.int64, types.int64), emit


@instruction
def simd_add4(
    typing: Any, flat: Any, place: Any, gradient: Any, hessian: Any, weight: Any
) -> Any:
    """Do ``flat[place : place + 4] += gradient, hessian, 1, weight`` in one step."""
    return update_four(flat, "add")


@instruction
def simd_subtract4(
    typing: Any, flat: Any, place: Any, gradient: Any, hessian: Any, weight: Any
) -> Any:
    """Undo `simd_add4`."""
    return update_four(flat, "sub")


@instruction
def atomic_load(typing: Any, flags: Any, row: Any, column: Any) -> Any:
    """Read ``flags[row, column]``, and see all that its writer had written before."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, *index = values
        item = address(context, builder, flags, array, index)
        return builder.load_atomic(item, "acquire", align=8)

    return types.int64(flags, types.int64, types.int64), emit


@instruction
def atomic_max(typing: Any, flags: Any, row: Any, column: Any, value: Any) -> Any:
    """Raise ``flags[row, column]`` to `value` in one step. Return what it was."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, *index, value = values
        item = address(context, builder, flags, array, index)
        return builder.atomic_rmw("max", item, value, "seq_cst")

    return types.int64(flags, types.int64, types.int64, types.int64), emit
