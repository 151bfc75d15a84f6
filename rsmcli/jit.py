"""The decorators for our Numba kernels: cached on disk, and free of the GIL so that threads scale."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache

from rsmcli.errors import warn

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, which lets loops vectorise; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}
_NOT_KEPT = (
    "compiled code cannot be kept, so each run starts slowly; set NUMBA_CACHE_DIR to a writable folder"
)


class _Cache(FunctionCache):
    """Numba's own cache, which would raise on a full disk."""

    def save_overload(self, sig: Any, data: Any) -> None:
        """A full home folder does not stop the run."""
        try:
            super().save_overload(sig, data)
        except OSError:
            # The index is written first, and could now point at an older release's code.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()
            warn(_NOT_KEPT)


def kernel(function: Function) -> Function:
    """Compile `function` on first use. Numba's cache notices edits to the kernel's own file only."""
    compiled = numba.njit(**_OPTIONS)(function)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:  # Numba found no folder that it may write to
        warn(_NOT_KEPT)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A helper that kernels call from an inner loop."""
    options: dict[str, Any] = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def padded(values: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """With zeros after the last axis, so that no vectorised loop along it ends in single numbers."""
    count = values.shape[-1]
    out = np.empty((*values.shape[:-1], count + -count % 16), dtype)
    out[..., :count], out[..., count:] = values, 0
    return out
