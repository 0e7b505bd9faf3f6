"""A thread pool for row blocks, with results that do not depend on the worker count."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import LibController, ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# Beyond this many threads, memory bandwidth and the GIL prevent further speedup.
MAX_WORKER_COUNT = 4
# Set during a public call. The list holds that call's pool once it has needed one, or None if it must run serially.
_pools: ContextVar[list[ThreadPoolExecutor | None] | None] = ContextVar("pools", default=None)
_blas_lock = threading.Lock()


@cache
def _get_blas_libraries() -> list[LibController]:
    """Return cached controllers, since scanning the loaded libraries costs as much as a small fit."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_blas_thread_counts(counts: Iterable[int]) -> None:
    """threadpoolctl's own context does the same at five times the cost, which is 5% of a small fit."""
    for library, count in zip(_get_blas_libraries(), counts, strict=False):
        library.set_num_threads(count)


def _reset_after_fork() -> None:
    """Drop the lock and the pool, whose threads do not exist in the child process."""
    global _blas_lock  # noqa: PLW0603
    _blas_lock = threading.Lock()
    _pools.set(None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)


@contextmanager
def enter_numeric_context() -> Iterator[None]:
    """Enable the package's thread pool, with single-threaded BLAS, and without NumPy's floating-point warnings.

    Row blocks are distributed over the pool, so BLAS threads would oversubscribe the CPUs. Callers check for
    non-finite values explicitly, and report them with the name of the variable.
    """
    if _pools.get() is not None:
        yield
        return
    pools: list[ThreadPoolExecutor | None] = []
    token = _pools.set(pools)
    # Of overlapping calls, the first sets and restores the limit. A reference count would restore it from whichever
    # thread ends last, but with some libraries the limit is thread-local.
    lock = _blas_lock
    owns_limit = lock.acquire(blocking=False)
    original_counts = [library.get_num_threads() for library in _get_blas_libraries()] if owns_limit else []
    try:
        _set_blas_thread_counts([1] * len(original_counts))
        with np.errstate(all="ignore"):
            yield
    finally:
        _set_blas_thread_counts(original_counts)
        if owns_limit:
            lock.release()
        _pools.reset(token)
        for pool in filter(None, pools):
            pool.shutdown(cancel_futures=True)


def get_worker_count() -> int:
    """Return the number of CPUs in the process's affinity mask, up to `MAX_WORKER_COUNT`."""
    cpu_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cpu_count or 1, MAX_WORKER_COUNT)


def _start_pool() -> ThreadPoolExecutor | None:
    """Return a pool with all its threads running, or None with one CPU or without thread support (Pyodide)."""
    if (worker_count := get_worker_count()) == 1:
        return None
    pool, all_started = ThreadPoolExecutor(worker_count), threading.Event()
    try:
        for _ in range(worker_count):  # The executor starts a thread only when no other is idle.
            pool.submit(all_started.wait)
    except RuntimeError:
        pool.shutdown(wait=False, cancel_futures=True)
        return None
    finally:
        all_started.set()
    return pool


def map_ordered(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield `function` of each item in order. Within `enter_numeric_context`, the pool prefetches the results."""
    pools = _pools.get() if len(items) > 1 else None
    if pools == []:
        pools.append(_start_pool())
    if not pools or (pool := pools[0]) is None:
        yield from map(function, items)
        return

    def run_in_worker(item: Item) -> Result:
        _pools.set([None])  # Nested loops run serially: a worker that waited for its own pool could deadlock.
        with np.errstate(all="ignore"):
            return function(item)

    pending: deque[Future[Result]] = deque()
    max_pending = 2 * get_worker_count()
    for item in items:
        pending.append(pool.submit(copy_context().run, run_in_worker, item))
        if len(pending) > max_pending:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def split_range(length: int, max_size: int) -> list[slice]:
    """Split ``range(length)`` into one or more consecutive slices of nearly equal size, at most `max_size`."""
    count = max(-(-length // max(max_size, 1)), 1)
    return [slice(length * index // count, length * (index + 1) // count) for index in range(count)]
