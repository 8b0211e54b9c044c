"""Operations that kernel bodies need and Python lacks.

Each has a plain Python form, which the CUDA simulator runs, and one compiled form, in LLVM
instructions that both processors have.
"""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic, overload, register_jitable

from gpurep_kernels.kernel import Array

_simulator_lock = threading.Lock()


def popcount(bits: Any) -> Any:
    """The number of set bits in a NumPy integer, in the same type."""
    return type(bits)(int(bits).bit_count())


# numba's `int` keeps an integer's type, and unsigned with signed gives a float. This widens it.
as_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]


def atomic_add(array: Array, index: Any, amount: Any) -> Any:
    """Add to an element of a flat integer array, and return its old value."""
    with _simulator_lock:
        old = array[index]
        array[index] = old + amount
    return old


def atomic_min(array: Array, index: Any, value: Any) -> Any:
    """Lower an element of a flat integer array to `value`, and return its old value."""
    with _simulator_lock:
        old = array[index]
        array[index] = min(old, value)
    return old


def atomic_max(array: Array, index: Any, value: Any) -> Any:
    """Raise an element of a flat integer array to `value`, and return its old value."""
    with _simulator_lock:
        old = array[index]
        array[index] = max(old, value)
    return old


def atomic_or(array: Array, index: Any, bits: Any) -> Any:
    """Set bits in an element of a flat integer array, and return its old value."""
    with _simulator_lock:
        old = array[index]
        array[index] = old | bits
    return old


def barrier() -> None:
    """Wait for the team's other lanes. Every lane must reach the same barrier."""
    threading.current_thread().syncthreads()  # type: ignore[attr-defined]


def _generate_count(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
    return builder.ctpop(args[0])


@intrinsic
def _count_bits(_context: Any, bits: Any) -> Any:
    # The same generator every time: numba keeps only the latest, for both processors.
    return bits(bits), _generate_count


def _compile_atomic(function: Callable[..., Any], signed: str, unsigned: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array_type = signature.args[0]
        array = context.make_array(array_type)(context, builder, args[0])
        pointer = cgutils.get_item_pointer(context, builder, array_type, array, [args[1]])
        operation = signed if array_type.dtype.signed else unsigned
        return builder.atomic_rmw(operation, pointer, args[2], "monotonic")

    @intrinsic
    def update(_context: Any, array: Any, index: Any, value: Any) -> Any:
        return array.dtype(array, types.intp, array.dtype), generate

    def compiled(array: Array, index: Any, value: Any) -> Any:
        return update(array, index, value)

    compiled.__qualname__ = function.__name__  # symbols in cached code must not collide
    overload(function, strict=False)(lambda array, index, value: compiled)


overload(popcount, strict=False)(lambda bits: lambda bits: _count_bits(bits))
overload(barrier, target="cpu", strict=False)(lambda: lambda: None)
_compile_atomic(atomic_add, "add", "add")
_compile_atomic(atomic_min, "min", "umin")
_compile_atomic(atomic_max, "max", "umax")
_compile_atomic(atomic_or, "or", "or")


@register_jitable
def lowest_bit(bits: np.uint64) -> int:
    """The place of the lowest set bit; `bits` is not zero."""
    return as_int(popcount(np.uint64(~bits & (bits - np.uint64(1)))))


@register_jitable
def mix(bits: np.uint64) -> np.uint64:
    """Scramble 64 bits one to one (the SplitMix64 finaliser; Steele et al. 2014)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
