"""`compare_days`: fit the day models on some people, and score them all on the same days of others."""

from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mesa_tima import defaults
from mesa_tima.city import City, as_city
from mesa_tima.city.addresses import addresses
from mesa_tima.days.neural.models import NeuralModel, missing_libraries
from mesa_tima.errors import TimaError
from mesa_tima.experiments.factories import Factory, Models, check_options, labelled_models, with_options
from mesa_tima.experiments.grid import run_grid
from mesa_tima.files.outputs import StrPath
from mesa_tima.files.tables import Source
from mesa_tima.metrics.days import DEFAULT_BINS, DayBins, fuzzy_tvr, tvr
from mesa_tima.metrics.epidemic import COVID_19, Infection
from mesa_tima.metrics.trial import FLOORS, Trial
from mesa_tima.observed.timed.trajectories import Trajectories, as_trajectories
from mesa_tima.registry import day_model
from mesa_tima.simulation.day_model import DayModel
from mesa_tima.simulation.model import as_seed
from mesa_tima.simulation.settings import checked_count, setting_names
from mesa_tima.viz.day_reports import DayReport
from mesa_tima.viz.files import DAY_FILES, claim_report
from mesa_tima.vocabulary import CATEGORIES

if TYPE_CHECKING:
    from mesa_tima.llm import LLM

# Four times a person's scored days, as not every generated day has enough visits to count.
N_SIMULATED_DAYS = 56
N_RECALLS_A_CATEGORY = 2
ABLATIONS = {
    "GAMS, no individual": {"individual": False},
    "GAMS, no collective": {"collective": False},
    "GAMS, neither": {"individual": False, "collective": False},
    "GAMS, own homes": {"choose_homes": True},
    "GAMS, own homes, no collective": {"choose_homes": True, "collective": False},
}
_WITHOUT_LLM = ("clocked-tima", "timegeo", "template")
_WITH_LLM = ("gams", "copb", "llmob")


def compare_days(
    city: City | StrPath,
    trajectories: Trajectories | Source,
    models: Models | None = None,
    *,
    n_test: int | None = None,
    n_templates: int | None = None,
    llm: LLM | str | None = None,
    host: str | None = None,
    ablations: bool = False,
    check: Trajectories | Source | None = None,
    seed: int = defaults.SEED,
    n_seeds: int = defaults.N_SEEDS,
    bins: DayBins = DEFAULT_BINS,
    per_person: bool = False,
    infection: Infection = COVID_19,
    out: StrPath | None = None,
    overwrite: bool = False,
    **options: Any,
) -> DayReport:
    """Fit models on template people, simulate `n_test` others among the data's venues, and score their days.

    Args:
        city: A `City`, the path of a saved one, or "example".
        trajectories: Real people's timed days.
        models: Day models, each a name, a class, `module:Class` or a `functools.partial`. In a dict, the keys
            are the labels. By default TIMA with a clock, TimeGeo and the control, and with an `llm` also
            GAMS, CoPB and LLMob. `DAY_MODELS` adds the neural ones, which take minutes to fit.
        n_test: How many people are scored: by default 300, or half if that is fewer. No model sees them.
        n_templates: Fit on only this many of the other people.
        llm: The language model of the models that use one.
        host: Its Ollama server.
        ablations: Also run GAMS without each kind of knowledge, and with homes of its own choice.
        check: Later days of the same people, against which the same generated days are scored again.
        seed: The seed of the split, and the first of each model's.
        n_seeds: The runs of each model.
        bins: The bins of the histograms that are compared.
        per_person: Average each person's own divergence, where a score has one, in place of pooling.
        infection: The infection that is spread over the real and the generated days.
        out: A folder to save the report in.
        overwrite: Whether to replace an earlier report there.
        **options: Each goes to the models that take it, as `streets` or GAMS's `n_similar` do.

    Returns:
        The report, to print or `save`.
    """
    seed, n_seeds = as_seed(seed), checked_count(n_seeds, "seeds") or 1
    n_templates = checked_count(n_templates, "templates")
    options |= {name: value for name, value in {"llm": llm, "host": host}.items() if value is not None}
    factories = _factories(models, options)
    gams = next((label for label, factory in factories.items() if _is_gams(factory)), None)
    if ablations and gams is None:
        raise TimaError("The ablations are of GAMS, which is not among the models. Give it a language model.")
    variants = {}
    if ablations and gams:
        variants = {label: partial(factories[gams], **each) for label, each in ABLATIONS.items()}

    with nullcontext() if out is None else claim_report(out, overwrite, DAY_FILES, [trajectories, check]):
        city = as_city(city)
        data = as_trajectories(trajectories, city)
        templates, test = data.split(n_test_people(n_test, data), seed)
        if n_templates is not None and n_templates < len(templates.people):
            templates = templates.split(n_templates, seed)[1]
        files = [data] if check is None else [data, as_trajectories(check, city)]
        test_ids = test.people["person"].tolist()
        trials = [Trial(each, test_ids, bins, per_person, infection, seed) for each in files]

        def score(label: str, run_seed: int, model: DayModel) -> dict[str, float]:
            for trial in trials:
                trial.add(label, run_seed - seed, model)
            names_places = run_seed == seed and label in factories and _is_gams(factories[label])
            return model.diagnostics | _toponyms(model, city, seed, names_places)

        fitted = {
            label: partial(factory, data.venue_city, templates, people=test.people, n_days=N_SIMULATED_DAYS)
            for label, factory in (factories | variants).items()
        }
        runs = run_grid(fitted, range(seed, seed + n_seeds), score, title="Comparing")
        diagnostics = {label: values for label, run_seed, values in runs if run_seed == seed}

        setup: dict[str, Any] = {"n_templates": len(templates.people), "n_test": len(test.people)}
        setup |= {"n_seeds": n_seeds, "n_simulated_days": N_SIMULATED_DAYS, "llm": getattr(llm, "name", llm)}
        ablated = [gams, *variants] if gams and variants else []
        report = DayReport(city, trials, list(factories), ablated, diagnostics, setup)
        if out is not None:
            report.save(out, overwrite)
    return report


def n_test_people(asked: int | None, data: Trajectories) -> int:
    """Return the size of the test set: as `asked`, or else 300 people, or half of them if that is fewer."""
    return min(defaults.N_TEST_PEOPLE, len(data.people) // 2) if asked is None else asked


def _factories(models: Models | None, options: Mapping[str, Any]) -> dict[str, Factory]:
    if models is None:
        models = (*_WITHOUT_LLM, *_WITH_LLM) if "llm" in options else _WITHOUT_LLM
    factories = labelled_models(models, day_model)
    if taken := factories.keys() & {*FLOORS, *ABLATIONS}:
        raise TimaError(f"The label {min(taken)!r} is that of a noise floor or an ablation. Choose another.")
    if fixed := options.keys() & {*setting_names(DayModel), "homes", "observed", "rng"}:
        raise TimaError(f"A comparison sets who is simulated and for how long, so it takes no {min(fixed)}.")
    check_options(factories, options)
    # Found out now, and not after hours of calls to a language model.
    for label, factory in factories.items():
        model = getattr(factory, "func", factory)
        if isinstance(model, type) and issubclass(model, NeuralModel) and missing_libraries():
            raise TimaError(f'{label} needs the train extra. Leave it out, or: pip install ".[train]"')
    return {label: with_options(factory, options) for label, factory in factories.items()}


def _is_gams(factory: Factory) -> bool:
    return "collective" in setting_names(factory)


def _toponyms(model: Any, city: City, seed: int, names_places: bool) -> dict[str, float]:
    """Score the names that GAMS recalls near random homes against the city's places, as venues have none."""
    if not names_places or not city.pois["name"].fillna("").any():
        return {"tvr": np.nan}

    from mesa_tima.days.gams.recall import recall_names  # Ollama's client is slow to import

    categories = CATEGORIES * N_RECALLS_A_CATEGORY
    zones = city.zones.sample(len(categories), weights="population", replace=True, random_state=seed).index
    llm, directory = model.city_llm or model.llm, addresses(city, model.streets)
    lists = recall_names(llm, city, directory, len(city.pois) + zones, categories, model.address_form)
    names, known = [name for names in lists for name in names], city.pois["name"].tolist()
    return {"tvr": tvr(names, known), "fuzzy_tvr": fuzzy_tvr(names, known), "n_names": len(names)}
