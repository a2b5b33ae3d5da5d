"""Turning the models that a user names into labelled constructors, each with the options that it takes."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.metrics.names import OBSERVED
from mesa_tima.registry import model_class, new_model
from mesa_tima.simulation.settings import setting_names

Factory = Callable[..., Any]
Model = str | Factory
Models = Model | Sequence[Model] | Mapping[str, Model]


def labelled_models(models: Models, find: Callable[[str], Factory] = model_class) -> dict[str, Factory]:
    """Find each model's constructor and label.

    Args:
        models: Names, classes, `module:Class` or `functools.partial`s of classes. In a dict, the keys are
            the labels.
        find: Looks up a name.
    """
    if isinstance(models, Mapping):
        labels, given = list(map(str, models)), list(models.values())
    else:
        labels, given = [], [models] if isinstance(models, str) or callable(models) else list(models)
    factories = [model if callable(model) else find(model) for model in given]
    if not factories:
        raise TimaError("There is no model to compare.")
    labels = labels or [_label_of(factory) for factory in factories]
    check_labels(labels)
    return dict(zip(labels, factories, strict=True))


def check_labels(labels: Sequence[str]) -> None:
    """Refuse labels that repeat, or that would pass a simulation off as observed data."""
    if OBSERVED.lower() in (label.strip().lower() for label in labels):
        raise TimaError(f'A simulated run cannot be labelled "{OBSERVED}". Give real data as `observed`.')
    if len(set(labels)) < len(labels):
        raise TimaError(f"Each run needs its own label, and these repeat: {', '.join(labels)}.")


def _label_of(factory: Factory) -> str:
    """Return a model's own `label`, or else the name of its class."""
    model: Any = factory.func if isinstance(factory, partial) else factory
    return vars(model).get("label") or model.__name__


def with_options(factory: Factory, options: Mapping[str, Any]) -> Factory:
    """Give a model those of the options that it takes. A partial keeps the values that it has already."""
    takes = set(setting_names(factory)) - set(getattr(factory, "keywords", ()))
    return partial(factory, **{name: value for name, value in options.items() if name in takes})


def on_city(factory: Factory, city: City, **settings: Any) -> Factory:
    """Bind a constructor to a city and settings. One that it lacks or cannot take is then a `TimaError`."""
    factory = partial(factory, **settings)
    if isinstance(factory.func, type):
        return partial(new_model, factory.func, city, **factory.keywords)
    return partial(factory, city)


def check_options(factories: Mapping[str, Factory], options: Mapping[str, Any]) -> None:
    """Refuse an option that none of the models takes."""
    if unused := options.keys() - {name for factory in factories.values() for name in setting_names(factory)}:
        raise TimaError(f"None of {', '.join(factories)} takes {', '.join(sorted(unused))}.")
