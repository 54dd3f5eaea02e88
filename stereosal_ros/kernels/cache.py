"""The on-disk cache of compiled kernels.

Numba's own cache tracks only a kernel's own file, so it serves stale constants and callees. It also raises on
a corrupt entry and on a full disk. Here each entry is one checksummed file, named by all that it depends on.
"""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from stereosal_ros.kernels.source_digest import compute_source_digest

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_INSTALLED_CACHE = _PACKAGE_DIRECTORY / "__pycache__" / "kernels"
_CHECKSUM_SIZE = hashlib.sha256().digest_size


def list_cache_directories() -> list[Path]:
    """Return the directories that are searched for entries. New entries are written to the first.

    A read-only installation still serves the entries that were compiled when it was installed.
    """
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "kernels")]
    if os.access(_INSTALLED_CACHE if _INSTALLED_CACHE.is_dir() else _PACKAGE_DIRECTORY, os.W_OK):
        return [_INSTALLED_CACHE]
    return [Path(user_cache_dir("numba"), "kernels"), _INSTALLED_CACHE]


class KernelCache(NullCache):
    """The cache of one kernel. A missing, corrupt or unwritable entry costs only a compilation."""

    def __init__(self, function: Callable[..., Any], compiler_options: object) -> None:
        self._function = function
        self._name = f"{function.__module__}.{function.__name__}"
        self._source_digest = compute_source_digest(Path(function.__code__.co_filename))[:16]
        self._version = (
            function.__code__.co_firstlineno,
            compiler_options,
            sys.implementation.cache_tag,
            numba.__version__,
            np.__version__,
            numba.config.BOUNDSCHECK,
        )

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Return the stored compile result, or None, which makes Numba compile."""
        payload = self._read_entry(signature)
        if payload is None:
            return None
        # Cached code needs only the runtime. `target_context.refresh` would import the whole compiler.
        rtsys.initialize(target_context)
        return CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        """Store a compile result atomically, unless it contains addresses of this process."""
        if compile_result.library.has_dynamic_globals:
            return
        path = self._list_entry_paths(signature)[0]
        temp_path = path.with_suffix(f".{uuid.uuid4().hex}.tmp")
        payload = dumps(compile_result._replace(type_annotation=None)._reduce())
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                temp_path.write_bytes(hashlib.sha256(payload).digest() + payload)
                temp_path.replace(path)
            finally:
                temp_path.unlink(missing_ok=True)
            if path.parent == _INSTALLED_CACHE:  # Other installations may share any other directory.
                self._remove_outdated_entries()

    @contextmanager
    def lock_missing_entry(self, signature: Any, timeout: float) -> Iterator[bool]:
        """Keep other processes from compiling a missing entry too, and yield whether it was locked.

        It is not if it exists, if the cache is read-only, or after `timeout` seconds.
        """
        paths, is_locked = self._list_entry_paths(signature), False
        with ExitStack() as stack:
            with suppress(OSError):  # Includes the timeout.
                if not any(map(Path.exists, paths)):
                    from filelock import FileLock  # A warm start skips this slow import.

                    lock_path = paths[0].with_suffix(".lock")
                    stack.enter_context(FileLock(lock_path, timeout))
                    stack.callback(lock_path.unlink, missing_ok=True)
                    is_locked = True
            yield is_locked

    def _remove_outdated_entries(self) -> None:
        for path in _INSTALLED_CACHE.glob(f"{self._name}-*.nbc"):
            if self._source_digest not in path.name:
                path.unlink(missing_ok=True)

    def _read_entry(self, signature: Any) -> bytes | None:
        for path in self._list_entry_paths(signature):
            with suppress(OSError):
                content = path.read_bytes()
                checksum, payload = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
                if hashlib.sha256(payload).digest() == checksum:
                    return payload
        return None

    def _list_entry_paths(self, signature: Any) -> list[Path]:
        function, cpu = self._function, cpu_target.target_context.codegen().magic_tuple()
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        key = repr((self._version, str(signature), cpu)).encode() + dumps(closure)
        name = f"{self._name}-{self._source_digest}-{hashlib.sha256(key).hexdigest()[:16]}.nbc"
        return [directory / name for directory in list_cache_directories()]
