"""Loops that Numba compiles, where many small NumPy calls would cost far more than their arithmetic.

A kernel is compiled once, for the types in its annotations, and kept on disk. So no pack and no window
ever waits for a compiler again. Nothing is reordered or approximated, and results are the same in every run.

A kernel may use only the constants and helpers of its own file, as Numba watches no other for changes.
It does not check indices. To find a wrong one, or to use a debugger, set NUMBA_DISABLE_JIT=1.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Annotated, Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.floating[Any]]
_Ints: TypeAlias = NDArray[np.integer[Any]]

# By the type of the elements and the number of axes. Any strides will do, but the array must be writable.
Doubles1: TypeAlias = Annotated[_Floats, "float64[:]"]
Doubles2: TypeAlias = Annotated[_Floats, "float64[:, :]"]
Doubles3: TypeAlias = Annotated[_Floats, "float64[:, :, :]"]
Doubles4: TypeAlias = Annotated[_Floats, "float64[:, :, :, :]"]
Singles2: TypeAlias = Annotated[_Floats, "float32[:, :]"]
Singles3: TypeAlias = Annotated[_Floats, "float32[:, :, :]"]
Singles4: TypeAlias = Annotated[_Floats, "float32[:, :, :, :]"]
Longs1: TypeAlias = Annotated[_Ints, "int64[:]"]
Longs2: TypeAlias = Annotated[_Ints, "int64[:, :]"]
Longs3: TypeAlias = Annotated[_Ints, "int64[:, :, :]"]
Shorts1: TypeAlias = Annotated[_Ints, "int16[:]"]
Shorts2: TypeAlias = Annotated[_Ints, "int16[:, :]"]
Flags1: TypeAlias = Annotated[NDArray[np.bool_], "boolean[:]"]
Flags2: TypeAlias = Annotated[NDArray[np.bool_], "boolean[:, :]"]
# In C order, which lets a loop along the last axis take several elements at a time.
PackedDoubles3: TypeAlias = Annotated[_Floats, "float64[:, :, ::1]"]
PackedSingles2: TypeAlias = Annotated[_Floats, "float32[:, ::1]"]
PackedSingles3: TypeAlias = Annotated[_Floats, "float32[:, :, ::1]"]
PackedBytes3: TypeAlias = Annotated[_Ints, "uint8[:, :, ::1]"]

Function = TypeVar("Function", bound=Callable[..., Any])

_SCALARS = {float: "float64", int: "int64", bool: "boolean"}
_loaders: list[Callable[[], object]] = []
_unregistered: list[Callable[..., Any]] = []


def kernel(function: Function) -> Function:
    """Runs a function as machine code. It takes its arguments by position.

    >>> def total(values: Doubles1, start: float) -> float:
    ...     for value in values:
    ...         start += value
    ...     return start
    >>> print(kernel(total)(np.arange(4.0), 10))
    16.0
    """
    load = cache(lambda: _compile(function))
    _loaders.append(load)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return load()(*arguments)

    return cast(Function, call)


def helper(function: Function) -> Function:
    """Lets the kernels of its file call a function."""
    _unregistered.append(function)
    return function


def load_kernels() -> None:
    """Readies all that have been imported, so that the first window is as quick as any other."""
    for load in _loaders:
        load()


def _compile(function: Callable[..., Any]) -> Any:
    # Commands that run no pipeline are spared this import.
    import numba.extending

    jit: Any = numba.njit
    register: Any = numba.extending.register_jitable

    while _unregistered:
        register(error_model="numpy")(_unregistered.pop())
    hints = [hint for name, hint in function.__annotations__.items() if name != "return"]
    signature = "".join(f"{_SCALARS.get(hint) or hint.__metadata__[0]}, " for hint in hints)
    options: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return jit(f"({signature})", cache=True, **options)(function)
    except (RuntimeError, OSError):  # there is nowhere to keep it
        return jit(f"({signature})", **options)(function)
