"""The one way independent jobs run: on local threads, or on a Dask cluster.

Threads suffice locally because the kernels release the GIL. A job draws its random numbers from a seed in its
task, and tasks are cut without regard to the workers, so one seed gives one result everywhere.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Event
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from movestate.common.errors import MovestateError
from movestate.common.extras import require

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

# With fewer rows a job is mostly Python, and threads that take turns at that are slower than one.
_THREADS_PAY = 25_000

_cores: ContextVar[int | None] = ContextVar("cores", default=None)
_cluster: ContextVar[Any] = ContextVar("cluster", default=None)
_stop: ContextVar[Event | None] = ContextVar("stop", default=None)
_bar_is_shown: ContextVar[bool] = ContextVar("bar_is_shown", default=False)


@contextmanager
def workers(cores: int | None = None, *, scheduler: Any = None) -> Iterator[None]:
    """Choose where the calls in a `with` block run. Outside one, they use all local cores.

    `cores` limits the local threads. `scheduler` is the address of a Dask scheduler, or a `distributed.Client`.

    >>> with ms.workers(1):
    ...     ms.HMM({"count": ms.Poisson()}).fit({"count": [0, 1, 0, 9, 8, 11] * 20}).converged
    True
    """
    if cores is not None and cores < 1:
        raise MovestateError(f"The number of cores must be at least 1, not {cores}.")
    with ExitStack() as stack:
        if isinstance(scheduler, str):
            scheduler = stack.enter_context(_connect(scheduler))
        stack.enter_context(_setting(_cores, cores))
        stack.enter_context(_setting(_cluster, scheduler))
        yield


def run_jobs(
    job: Callable[[Shared, Task], Result],
    shared: Shared,
    tasks: Sequence[Task],
    description: str | None = None,
    *,
    local: bool = False,
    rows: int = _THREADS_PAY,
) -> list[Result]:
    """`job(shared, task)` for each task, in order, under a progress bar if there is a description.

    `shared` goes to each worker once. `local` keeps jobs too brief for a network on this machine.
    `rows` is how many a job's kernels take at a time.
    Jobs started by a job run in that job's thread.
    """
    return list(iterate_jobs(job, shared, tasks, description, local=local, rows=rows))


def iterate_jobs(
    job: Callable[[Shared, Task], Result],
    shared: Shared,
    tasks: Sequence[Task],
    description: str | None = None,
    *,
    local: bool = False,
    rows: int = _THREADS_PAY,
) -> Iterator[Result]:
    """As `run_jobs`, for results that are summed as they come because they are too large to keep."""
    if _stop.get() is not None or len(tasks) < 2:
        results = (job(shared, task) for task in tasks)
    elif _cluster.get() is None or local:
        results = _on_threads(job, shared, tasks, 1 if rows < _THREADS_PAY else _cores.get() or _usable_cores())
    else:
        results = _on_cluster(job, shared, tasks)
    with progress(description, len(tasks)) as advance:
        for result in results:
            check_interrupt()
            advance()
            yield result


def check_interrupt() -> None:
    """End the current job if its caller was interrupted. Long jobs call this several times a second."""
    stop = _stop.get()
    if stop is not None and stop.is_set():
        raise CancelledError


def _on_threads(job: Callable[..., Result], shared: Any, tasks: Sequence[Any], cores: int) -> Any:
    stop = Event()
    with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(cores) as pool:
        if cores == 1:
            yield from (_run(job, shared, task, stop) for task in tasks)
            return
        # A short queue bounds the memory of results that wait their turn.
        queue = []
        try:
            for task in tasks:
                queue.append(pool.submit(_run, job, shared, task, stop))
                if len(queue) > 4 * cores:
                    yield queue.pop(0).result()
            while queue:
                yield queue.pop(0).result()
        finally:
            stop.set()


def _on_cluster(job: Callable[..., Result], shared: Any, tasks: Sequence[Any]) -> Any:
    client = _cluster.get()
    # A task rather than scattered data, which could not be made again if its worker died.
    held = client.submit(_Parcel(shared).open, pure=False)
    futures = [client.submit(_Parcel((job, task)).run, held, pure=False) for task in tasks]
    try:
        for future in futures:
            yield future.result()
    finally:
        client.cancel([held, *futures])


class _Parcel:
    """Hides its content from Dask, which would otherwise search lists and tuples for tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def open(self) -> Any:
        return self.content

    def run(self, shared: Any) -> Any:
        job, task = self.content
        return _run(job, shared, task, Event())


def _run(job: Callable[..., Result], shared: Any, task: Any, stop: Event) -> Result:
    with _setting(_stop, stop):
        check_interrupt()
        return job(shared, task)


def _connect(address: str) -> Any:
    distributed = require("distributed", "dask", "A scheduler")
    try:
        return distributed.Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise MovestateError(f"No Dask scheduler answers at {address}: {error}") from error


@contextmanager
def progress(description: str | None, total: int) -> Iterator[Callable[[], None]]:
    """A bar on a terminal or in a notebook, unless one is already shown. Yields the call that advances it."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    if description is None or not watched or _stop.get() is not None or _bar_is_shown.get():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with _setting(_bar_is_shown, True), Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=total)
        yield lambda: bar.advance(task)


@contextmanager
def _setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _libraries() -> Any:
    return ThreadpoolController()
