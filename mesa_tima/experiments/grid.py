"""The one loop over models and seeds, behind sweeps, comparisons and what-if."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from mesa_tima.experiments import cluster
from mesa_tima.progress import progress_bar

if TYPE_CHECKING:
    from distributed import Client

Factory = Callable[..., Any]


def run_grid[Label: Hashable, Result](
    factories: Mapping[Label, Factory],
    seeds: Iterable[int],
    measure: Callable[[Label, int, Any], Result],
    *,
    title: str = "Runs",
    client: Client | None = None,
    done: Collection[tuple[Label, int]] = (),
    on_failure: Callable[[Label, int, BaseException], None] | None = None,
) -> Iterator[tuple[Label, int, Result]]:
    """Run each model with each seed, and measure it. Each model is freed before the next is made.

    Args:
        factories: By label, what makes a model when called with `rng=seed`.
        seeds: The seeds.
        measure: Called with the label, the seed and the finished model.
        title: The progress bar's.
        client: A Dask client on which to run them, in any order. By default they run here, model by model.
        done: The labels and seeds to leave out.
        on_failure: Called with the error of a run on Dask, which is otherwise raised.

    Yields:
        The label, the seed and what `measure` returned.
    """
    seeds = list(seeds)
    runs = [(label, seed) for label in factories for seed in seeds]
    todo = {run: run for run in runs if run not in done}
    run_one = partial(_run_one, factories, measure)
    with progress_bar(title, "run", len(runs), len(runs) - len(todo)) as bar:
        for (label, seed), result in cluster.results(client, run_one, todo):
            bar.update()
            if not isinstance(result, BaseException):
                yield label, seed, result
            elif on_failure is None:
                raise result
            else:
                on_failure(label, seed, result)


def _run_one[Label: Hashable, Result](
    factories: Mapping[Label, Factory], measure: Callable[[Label, int, Any], Result], run: tuple[Label, int]
) -> Result:
    label, seed = run
    model = factories[label](rng=seed)
    model.run_model()
    return measure(label, seed, model)
