"""How kernels are compiled, and the machine-level operations that Numba lacks.

A kernel is an ordinary Numba function, but for these. `benchmarks/intrinsics.py` times the engine with
plain Numba in the place of each, and docs/speed.md has the results.

- `_nrt=False`, a private option of Numba's, stops it from counting the references to each array at every
  call. Kernels pass dozens of arrays around, so that counting would be most of their time. The price is
  that a kernel cannot allocate, or slice an array.
- `on_stack` and `after` stand in for allocating and slicing, with C's pointers.
- `prefetch` asks for memory early, since a draw reads a few scattered numbers and mostly waits for them.

An *intrinsic* is a function that Numba calls while it compiles. It returns a signature, and a function that
emits LLVM instructions through `builder`. `cgutils` holds Numba's own helpers for that.
"""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types

from mesa_tima.engine.compiling import KernelCompiler, inlined

__all__ = ["after", "compiled", "inlined", "intrinsic", "kernel", "on_stack", "prefetch"]


@cache
def _source_digest(folder: Path) -> str:
    """Hash the sources of a folder of kernels, and of the engine's shared parts."""
    files = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]


def _compiler(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    options["no_cfunc_wrapper"] = True

    def compile_lazily(function: Callable[..., Any]) -> Any:
        # Numba checks only a function's own file before it reuses cached code, but kernels inline each other.
        function.__qualname__ += f"_{_source_digest(Path(inspect.getfile(function)).parent)}"
        return numba.njit(function, error_model="numpy", pipeline_class=KernelCompiler, **options)

    return compile_lazily


# Called from Python, and free to allocate.
compiled = _compiler(cache=True, nogil=True)
# The hot path allocates nothing, so it can drop the reference counts that threads would fight over.
kernel = _compiler(cache=True, nogil=True, _nrt=False)
# Written in LLVM's own instructions. The first argument is Numba's, and callers leave it out.
intrinsic: Callable[[Any], Any] = numba.extending.intrinsic(prefer_literal=True)


@intrinsic
def on_stack(_: Any, length: Any, number_type: Any) -> Any:
    """Reserve `length` (a constant) uninitialised numbers that last until the caller returns."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        pointer = cgutils.alloca_once(builder, context.get_data_type(number_type.dtype), length.literal_value)
        pointer.align = 64
        return pointer

    return types.CPointer(number_type.dtype)(length, number_type), generate


@intrinsic
def prefetch(_: Any, array: Any, flat_index: Any) -> Any:
    """Ask the processor to fetch one element of a C-ordered array ahead of its use."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], shape)
        for_reading, every_level, data_cache = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        builder.call(function, [address, for_reading, every_level, data_cache])

    return types.void(array, flat_index), generate


@intrinsic
def after(_: Any, pointer: Any, n_items: Any) -> Any:
    """Move a pointer on, as `array[n_items:]` would."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return pointer(pointer, types.int64), generate
