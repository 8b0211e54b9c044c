"""Operations on many bytes at once, which numba does not offer. LLVM fits them to any CPU.

None checks its bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpurep_kernels.caching import compiled

# Callers allocate all arrays, so kernels need no reference counts: they compile and run faster.
kernel = compiled(_nrt=False, error_model="numpy")


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _load(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    address = _address(context, builder, signature.args[0], *arguments[:2])
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


@intrinsic
def word_at(typing_context: Any, data: Any, index: Any) -> Any:
    """Return 8 bytes as one integer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(context, builder, signature, arguments, ir.IntType(64))

    return types.int64(data, types.intp), generate


@intrinsic
def places_of(typing_context: Any, data: Any, index: Any, byte: Any) -> Any:
    """Return a bit for each of 64 bytes, set where it equals `byte`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        first = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
        repeated = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), 64)(None))
        loaded = _load(context, builder, signature, arguments, vector)
        return builder.bitcast(builder.icmp_unsigned("==", loaded, repeated), ir.IntType(64))

    return types.int64(data, types.intp, types.uint8), generate


@intrinsic
def copy_bytes(typing_context: Any, target: Any, to: Any, source: Any, start: Any, n: Any) -> Any:
    """Copy `n` bytes from ``source[start:]`` to ``target[to:]``; the two may overlap."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        destination = _address(context, builder, signature.args[0], *arguments[0:2])
        origin = _address(context, builder, signature.args[2], *arguments[2:4])
        cgutils.raw_memmove(builder, destination, origin, arguments[4], 1)
        return context.get_dummy_value()

    return types.none(target, types.intp, source, types.intp, types.intp), generate
