"""A calibration, and its file."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath, atomic_output, has_text, read_manifest, write_manifest
from mesa_tima.observed import ObservedLike, Records, as_observed
from mesa_tima.vocabulary import CATEGORIES

if TYPE_CHECKING:
    from mesa_tima.city import City

FORMAT_VERSION = 1
is_calibration_file = has_text('"format": "mesa-tima calibration"')
# The settings that change where people go, as they were in a fit that does not name them.
DEFAULT_SETTINGS = {"alpha": 2.0, "d_max_km": None, "opportunity": "presence", "return_home": True}


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """Holds multipliers on top of any priors. They are the same for everyone, so personas still differ.

    Attributes:
        city_name: The city that it was fitted for.
        city_fingerprint: That city's, by which any other is refused.
        alpha_factor: Multiplies the distance exponent.
        band_edges_km: The distances from home between the bands.
        band_factor: Multiplies a place's weight, by its band. There is one more than there are edges.
        category_factor: Multiplies the interests, in the order of `CATEGORIES`.
        attractiveness: Multiplies a place's weight, by its "zone" or "tract", as the index is named.
        fitted_with: The model, data, priors, seed and settings of the fit.
        fitted_homes: The home zones that were fitted.
        held_out_homes: The observed home zones that the fit never saw.
        scores: The metrics on those, `uncalibrated` and `calibrated`.
    """

    city_name: str
    city_fingerprint: str
    alpha_factor: float
    band_edges_km: Floats
    band_factor: Floats
    category_factor: Floats
    attractiveness: pd.Series
    fitted_with: dict[str, Any] = field(default_factory=dict)
    fitted_homes: tuple[str, ...] = ()
    held_out_homes: tuple[str, ...] = ()
    scores: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __post_init__(self) -> None:
        for name in ("alpha_factor", "band_edges_km", "band_factor", "category_factor", "attractiveness"):
            values = np.asarray(getattr(self, name), np.float64)
            if not (np.isfinite(values) & (values > 0)).all():
                raise TimaError(f"{name} must be finite and above 0")
        if (np.diff(self.band_edges_km) <= 0).any() or len(self.band_factor) != len(self.band_edges_km) + 1:
            raise TimaError("band_edges_km must ascend, with one band_factor more than there are edges")
        if self.attractiveness.index.name not in ("zone", "tract"):
            raise TimaError("attractiveness must be by zone or by tract")

    def place_mass(self, city: City) -> Floats:
        """Return the multiplier on each place of the fitted city, or of a part of it. Refuse any other."""
        if self.city_fingerprint not in (city.fingerprint, city.whole.fingerprint):
            raise TimaError(
                f"This calibration was fitted for another city ({self.city_name}), whose zones, census or "
                f"places differ from those of {city.name}. Fit one with `mesa-tima calibrate`."
            )
        by_zone = self.attractiveness.reindex(city.zones[self.attractiveness.index.name], fill_value=1.0)
        return by_zone.to_numpy(np.float64)[city.pois["zone"].cat.codes]

    @property
    def is_for_days(self) -> bool:
        """Whether it was fitted to TIMA with a clock, and so corrects outings around fixed commutes."""
        return self.fitted_with.get("model") == "clocked-tima"

    @property
    def settings(self) -> dict[str, Any]:
        """The model's settings that the fit was given, and that a run must therefore be given too."""
        return {name: self.fitted_with[name] for name in DEFAULT_SETTINGS if name in self.fitted_with}

    def check_settings(self, **settings: Any) -> None:
        """Refuse a model whose settings differ from those that the corrections were fitted with.

        Args:
            **settings: Any of the model's `alpha`, `d_max_km`, `opportunity` and `return_home`.
        """
        for name, value in settings.items():
            if value != (fitted := self.fitted_with.get(name, DEFAULT_SETTINGS[name])):
                raise TimaError(
                    f"This calibration was fitted with {name}={fitted!r}, and does not hold for "
                    f"{name}={value!r}. Use {name}={fitted!r}, or calibrate again with {name}={value!r}."
                )

    def unseen(self, observed: ObservedLike, city: City) -> Records | None:
        """Return observed data without the origins that were fitted, or None if no origin is left."""
        records = as_observed(observed, city).without(city.zones["zone"].isin(self.fitted_homes).to_numpy())
        return records if records.homes.any() else None

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write it as a JSON file. `overwrite` replaces an earlier calibration, and no other file."""
        content = {
            "city_name": self.city_name,
            "city_fingerprint": self.city_fingerprint,
            "fitted_with": self.fitted_with,
            "held_out_scores": self.scores.to_dict("index"),
            "alpha_factor": self.alpha_factor,
            "band_edges_km": self.band_edges_km.tolist(),
            "band_factor": self.band_factor.tolist(),
            "category_factor": dict(zip(CATEGORIES, self.category_factor.tolist(), strict=True)),
            "attractiveness_by": self.attractiveness.index.name,
            "attractiveness": self.attractiveness.to_dict(),
            "fitted_homes": self.fitted_homes,
            "held_out_homes": self.held_out_homes,
        }
        with atomic_output(path, overwrite, is_ours=is_calibration_file) as draft:
            write_manifest(draft, "calibration", FORMAT_VERSION, content)

    @classmethod
    def load(cls, path: StrPath) -> Calibration:
        """Read the file that `save` wrote."""
        saved = read_manifest(path, "calibration", FORMAT_VERSION)
        try:
            return cls(
                saved["city_name"],
                saved["city_fingerprint"],
                float(saved["alpha_factor"]),
                np.array([float(edge) for edge in saved["band_edges_km"]]),
                np.array([float(factor) for factor in saved["band_factor"]]),
                np.array([float(saved["category_factor"][name]) for name in CATEGORIES]),
                pd.Series({**saved["attractiveness"]}, dtype=np.float64).rename_axis(
                    saved["attractiveness_by"]
                ),
                saved["fitted_with"],
                tuple(saved["fitted_homes"]),
                tuple(saved["held_out_homes"]),
                pd.DataFrame.from_dict({**saved["held_out_scores"]}, orient="index"),
            )
        except (KeyError, TypeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise TimaError(f"The calibration {path} is damaged: {cause}.") from None

    @property
    def summary(self) -> str:
        """The corrections, and the scores on the origins that were not fitted."""
        edges = zip([0, *self.band_edges_km], self.band_factor, strict=True)
        categories = zip(CATEGORIES, self.category_factor, strict=True)
        low, median, high = self.attractiveness.quantile([0.1, 0.5, 0.9])
        lines = [
            f"Calibration for {self.city_name}" + (", with a clock" if self.is_for_days else ""),
            f"  distance exponent × {self.alpha_factor:.2f}",
            "  from home: " + ", ".join(f"{km:g}+ km × {factor:.2f}" for km, factor in edges),
            f"  attractiveness of {len(self.attractiveness):,} {self.attractiveness.index.name}s: "
            f"× {median:.2f} at the median, {low:.2f} to {high:.2f} for the middle 80%",
        ]
        if (self.category_factor != 1).any():
            lines.append("  interests: " + ", ".join(f"{name} × {factor:.2f}" for name, factor in categories))
        if len(self.scores):
            lines.append(
                f"Scores on {len(self.held_out_homes):,} home zones that were not fitted, "
                f"at {self.fitted_with.get('scoring_residents_per_zone')} residents a zone:"
            )
            lines.append(self.scores.to_string(float_format="{:.4f}".format))
        return "\n".join([*lines, *self.fitted_with.get("notes", [])])

    def __repr__(self) -> str:
        return f"<Calibration for {self.city_name}, fitted to {self.fitted_with.get('observed')}>"


def as_calibration(calibration: Calibration | StrPath) -> Calibration:
    """Return a `Calibration` as it is, or load one from its path."""
    if isinstance(calibration, Calibration):
        return calibration
    if not isinstance(calibration, str | os.PathLike):
        raise TimaError(f"calibration must be a Calibration or its path, not {type(calibration).__name__}.")
    return Calibration.load(calibration)
