"""Where batches of PEs are read: in this process, in forked ones, or on a Dask cluster."""

import ctypes
import gc
import importlib
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from pcntr.errors import PcntrError

Batch = TypeVar("Batch")
Result = TypeVar("Result")

_MOST_PROCESSES = 8
_BATCHES_PER_PROCESS = 2
_CONNECT_SECONDS = 10
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
_KEPT_BYTES = 31 << 20


def keep_memory() -> None:
    """For a process that only analyses: spend less time on finding garbage, and on getting pages from the system."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Once glibc has freed a block of this size, it keeps twice as much for use again, and maps no smaller one apart.
    bytes(_KEPT_BYTES)


def release_memory() -> None:
    """After large arrays were freed. glibc keeps their pages, in which Python cannot put its own objects."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))


def map_in_order(
    work: Callable[[Batch], Result], batches: Iterable[Batch], scheduler: str | None, count: int = 0
) -> Iterator[Result]:
    """`count` is the number of batches, if they are made only as they are needed."""
    count = len(batches) if isinstance(batches, Sized) else count
    if scheduler:
        return _on_dask(work, batches, scheduler)
    # Only fork starts workers without running the caller's script again, and only Linux forks safely.
    if sys.platform == "linux" and not multiprocessing.current_process().daemon:
        processes = min(len(os.sched_getaffinity(0)), count // _BATCHES_PER_PROCESS, _MOST_PROCESSES)
        if processes > 1:
            return _on_processes(work, batches, processes)
    return map(work, batches)


def _in_order(submit: Callable[[Batch], Future[Result]], batches: Iterable[Batch], ahead: int) -> Iterator[Result]:
    """Only `ahead` results wait for the caller at any time, which bounds the memory."""
    waiting: deque[Future[Result]] = deque()
    for batch in batches:
        waiting.append(submit(batch))
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def _on_processes(work: Callable[[Batch], Result], batches: Iterable[Batch], processes: int) -> Iterator[Result]:
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), initializer=_serve_parent)
    try:
        yield from _in_order(lambda batch: pool.submit(work, batch), batches, 2 * processes)
    except BrokenProcessPool:
        raise PcntrError("a process that was reading the run was killed, perhaps for lack of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _serve_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    gc.freeze()  # Collecting would copy every page that we share with the parent.
    keep_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _on_dask(work: Callable[[Batch], Result], batches: Iterable[Batch], scheduler: str) -> Iterator[Result]:
    try:
        distributed = importlib.import_module("distributed")
    except ImportError:
        raise PcntrError("a scheduler needs Dask: pip install 'dask[distributed]'") from None
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PcntrError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        ahead = max(4 * sum(client.nthreads().values()), 16)
        yield from _in_order(lambda batch: client.submit(work, batch, pure=False), batches, ahead)
