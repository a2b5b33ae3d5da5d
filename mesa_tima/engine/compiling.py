"""Shortcuts through Numba's compiler, which cut a first run's wait by a third and change no result.

Numba would optimise each part of a kernel, and make machine code of it, before doing both again in every
caller. Here that happens once, for the whole kernel. These classes override private methods of Numba's.
"""

import functools
import gc
import multiprocessing
import sys
from collections.abc import Callable
from typing import Any

from numba.core import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher


class _KernelCode(JITCodeLibrary):
    """LLVM's code of a kernel, which is optimised only as a whole."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _PartCode(_KernelCode):
    """LLVM's code of a part, which is left as it is for kernels to take in."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@functools.cache
def _announce_once() -> None:
    if multiprocessing.parent_process() is None:
        print("Compiling, which happens only on the first run of each kind.", file=sys.stderr)


class KernelCompiler(Compiler):
    """Compiles a kernel that the cache lacks, with Python's garbage collector paused."""

    def compile_extra(self, function: Any) -> Any:
        """Compile a Python function for the argument types in `self.state`."""
        _announce_once()
        self.state.library = _KernelCode(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class _PartCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.flags.no_compile = True
        self.state.library = _PartCode(self.state.targetctx.codegen(), function.__qualname__)
        # Callers look a function up by its entry point, and without machine code any object will serve.
        result = super().compile_extra(function)._replace(entry_point=object())
        self.state.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


def _is_signed(numba_type: Any) -> bool:
    return getattr(numba_type, "signed", False) and isinstance(numba_type, types.Integer)


class _Part(CPUDispatcher):
    def add_overload(self, result: Any) -> None:
        self.overloads[tuple(result.signature.args)] = result

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # With every signed integer as int64, one version serves all callers.
        widened = [types.int64 if _is_signed(each) else each for each in args]
        return super().get_call_template(widened, kws)


def inlined(function: Callable[..., Any]) -> Any:
    """Make a function a part of kernels: they take in its code, and Python cannot call it."""
    switches = dict.fromkeys(("nopython", "forceinline", "no_cpython_wrapper", "no_cfunc_wrapper"), True)
    options = {**switches, "_nrt": False, "error_model": "numpy"}
    return _Part(function, targetoptions=options, pipeline_class=_PartCompiler)
