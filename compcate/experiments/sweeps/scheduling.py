"""Run many trials, here or on a Dask cluster, and yield each as it finishes."""

import pickle
from collections.abc import Iterable, Iterator

import joblib
from threadpoolctl import threadpool_limits

from compcate.errors import InputError, quoted
from compcate.experiments.sweeps.trials import Point, Trial, cached_point, compute_point, keep_point

CONNECT_SECONDS = 10


def run_trials(
    trials: Iterable[Trial], *, jobs: int = 1, scheduler: str | None = None, fresh: bool = False
) -> Iterator[Point]:
    """Cached points first. Each other one is kept as it arrives, so an interrupted run resumes where it stopped.

    `jobs` is joblib's number of processes, -1 for all cores. `scheduler` is a Dask scheduler's address.
    """
    if jobs == 0:
        raise InputError("jobs is 0; it must be a number of processes, or -1 for all cores.")
    pending = []
    for trial in trials:
        point = None if fresh else cached_point(trial)
        if point:
            yield point
        else:
            pending.append(trial)
    if pending:
        yield from map(keep_point, _on_dask(pending, scheduler) if scheduler else _on_joblib(pending, jobs))


def _on_one_thread(trial: Trial) -> Point:
    """Sums depend on the number of threads, so one thread gives the same numbers wherever the trial runs."""
    _ = trial.recipe.estimator  # loads the libraries that are to be limited
    with threadpool_limits(1):
        return compute_point(trial)


def _on_joblib(trials: list[Trial], jobs: int) -> Iterator[Point]:
    if jobs == 1:
        return map(_on_one_thread, trials)
    parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
    return parallel(map(joblib.delayed(_on_one_thread), trials))


def _on_worker(pickled: bytes, key: str) -> Point:
    try:
        trial = pickle.loads(pickled)
    except (ImportError, AttributeError) as error:
        raise InputError(f"A Dask worker lacks the code of a model or domain: {error}. Install it on each.") from None
    if trial.key != key:
        raise InputError(
            "A Dask worker has other code, libraries or recordings than this machine, and would give other numbers. "
            "Install the same compcate and requirements on each."
        )
    return _on_one_thread(trial)


def _on_dask(trials: list[Trial], scheduler: str) -> Iterator[Point]:
    try:
        import cloudpickle
        import distributed
    except ImportError:
        raise InputError("A scheduler needs Dask. Install it with: pip install 'compcate[dask]'") from None
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {quoted(scheduler)}: {error}") from None
    with client:
        futures = [client.submit(_on_worker, cloudpickle.dumps(trial), trial.key, pure=False) for trial in trials]
        try:
            for future in distributed.as_completed(futures, loop=client.loop):
                yield future.result()
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise InputError(f"The Dask cluster lost a trial; run again to resume. {error}") from None
