"""`compare_days`: fit the day models on some people, and score them all on the same days of others."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mesa_tima.city import City, as_city
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.files.tables import Source
from mesa_tima.metrics.days import DEFAULT_BINS, DayBins, fuzzy_tvr, tvr
from mesa_tima.metrics.epidemic import COVID_19, Infection
from mesa_tima.metrics.trial import FLOORS, Trial
from mesa_tima.observed.timed.trajectories import Trajectories, as_trajectories
from mesa_tima.registry import DAY_MODELS, day_model
from mesa_tima.simulation.day_model import DayModel
from mesa_tima.simulation.model import as_seed
from mesa_tima.simulation.settings import checked_count, setting_names
from mesa_tima.viz.day_reports import DayReport
from mesa_tima.viz.files import DAY_FILES, report_files
from mesa_tima.viz.reports import check_labels
from mesa_tima.vocabulary import CATEGORIES

if TYPE_CHECKING:
    from mesa_tima.llm import LLM

Factory = Callable[..., DayModel]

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


def compare_days(
    city: City | StrPath,
    trajectories: Trajectories | Source,
    models: Sequence[str] | Mapping[str, Factory] | None = None,
    *,
    n_test: int = 50,
    n_templates: int | None = None,
    llm: "LLM | str | None" = None,
    host: str | None = None,
    ablations: bool = False,
    check: Trajectories | Source | None = None,
    seed: int = 0,
    n_seeds: int = 3,
    bins: DayBins = DEFAULT_BINS,
    per_person: bool = False,
    infection: Infection = COVID_19,
    out: StrPath | None = None,
    overwrite: bool = False,
    **options: Any,
) -> DayReport:
    """Fit models on template people, simulate `n_test` others among the data's venues, and score their days.

    Args:
        models: names, or a dict of label to class (or a `functools.partial` of one). By default all, or
            without an `llm` those that need none.
        n_templates: fit on only this many of the other people.
        ablations: also run GAMS without each kind of knowledge, and with homes of its own choice.
        check: later days of the same people, against which the same generated days are scored again.
        seed: of the split, and the first of the `n_seeds` of each model.
        out: a folder to save the report in.
        options: go to each model that takes them, such as `streets` or GAMS's `n_similar`.
    """
    seed, n_seeds = as_seed(seed), checked_count(n_seeds, "seeds") or 1
    n_templates = checked_count(n_templates, "templates")
    if out is not None:
        report_files(out, overwrite, DAY_FILES)
    options |= {name: value for name, value in {"llm": llm, "host": host}.items() if value is not None}
    factories = _factories(models, options)
    gams = next((label for label, factory in factories.items() if _is_gams(factory)), None)
    if ablations and gams is None:
        raise TimaError("The ablations are of GAMS, which is not among the models. Give it a language model.")
    variants = {
        label: partial(factories[gams], **each) for label, each in ABLATIONS.items() if ablations and gams
    }

    city = as_city(city)
    data = as_trajectories(trajectories, city)
    templates, test = data.split(n_test, seed)
    if n_templates is not None and n_templates < len(templates.people):
        templates = templates.split(n_templates, seed)[1]
    files = [data] if check is None else [data, as_trajectories(check, city)]
    trials = [
        Trial(each, test.people["person"].tolist(), bins, per_person, infection, seed) for each in files
    ]

    diagnostics = {}
    for label, factory in (factories | variants).items():
        for repeat in range(n_seeds):
            model = factory(
                data.venue_city, templates, people=test.people, n_days=N_SIMULATED_DAYS, rng=seed + repeat
            )
            model.run_model()
            for trial in trials:
                trial.add(label, repeat, model)
            if repeat == 0:
                names_places = label in factories and _is_gams(factory)
                diagnostics[label] = model.diagnostics | _toponyms(model, city, seed, names_places)

    setup: dict[str, Any] = {"n_templates": len(templates.people), "n_test": len(test.people)}
    setup |= {"n_seeds": n_seeds, "n_simulated_days": N_SIMULATED_DAYS, "llm": getattr(llm, "name", llm)}
    ablated = [gams, *variants] if gams and variants else []
    report = DayReport(city, trials, list(factories), ablated, diagnostics, setup)
    if out is not None:
        report.save(out, overwrite)
    return report


def _factories(models: Any, options: Mapping[str, Any]) -> dict[str, Factory]:
    if models is None:
        models = DAY_MODELS if "llm" in options else _WITHOUT_LLM
    if not isinstance(models, Mapping):
        models = {
            model.label: model for model in map(day_model, [models] if isinstance(models, str) else models)
        }
    if not models:
        raise TimaError("There is no model to compare.")
    check_labels(list(map(str, models)))
    if taken := models.keys() & {*FLOORS, *ABLATIONS}:
        raise TimaError(f"The label {min(taken)!r} is that of a noise floor or an ablation. Choose another.")
    if fixed := options.keys() & {*setting_names(DayModel), "homes", "observed", "rng"}:
        raise TimaError(f"A comparison sets who is simulated and for how long, so it takes no {min(fixed)}.")
    takes = {label: options.keys() & set(setting_names(model)) for label, model in models.items()}
    if unused := options.keys() - set().union(*takes.values()):
        raise TimaError(f"None of {', '.join(models)} takes {', '.join(sorted(unused))}.")
    return {
        str(label): partial(model, **{name: options[name] for name in takes[label]})
        for label, model in models.items()
    }


def _is_gams(factory: Factory) -> bool:
    return "collective" in setting_names(factory)


def _toponyms(model: Any, city: City, seed: int, names_places: bool) -> dict[str, float]:
    """TVR of what GAMS's model recalls near random homes, against the city's places: venues have no names."""
    if not names_places or not city.pois["name"].fillna("").any():
        return {"tvr": np.nan}
    from mesa_tima.city.addresses import addresses
    from mesa_tima.days.gams.recall import recall_names

    categories = CATEGORIES * N_RECALLS_A_CATEGORY
    zones = city.zones.sample(len(categories), weights="population", replace=True, random_state=seed).index
    llm, directory = model.city_llm or model.llm, addresses(city, model.streets)
    lists = recall_names(llm, city, directory, len(city.pois) + zones, categories, model.address_form)
    names, known = [name for names in lists for name in names], city.pois["name"].tolist()
    return {"tvr": tvr(names, known), "fuzzy_tvr": fuzzy_tvr(names, known), "n_names": len(names)}
