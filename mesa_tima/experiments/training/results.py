"""What a training run measured."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from mesa_tima.city import City
from mesa_tima.files.outputs import atomic_output, csv_text, has_text
from mesa_tima.metrics.names import DAY_JSDS

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Training:
    """Holds what a training run measured.

    Attributes:
        city: The city that was learnt.
        name: The model's name on the server.
        best: The stage that has that name.
        recall: How well each stage recalls places' names.
        rounds: The scores of the days that each round of DPO plans, from round 0. Empty without DPO.
        floor: The same scores of other real people's days.
        log: Each stage's losses and times.
    """

    city: City
    name: str
    best: str
    recall: pd.DataFrame
    rounds: pd.DataFrame
    floor: pd.Series
    log: pd.DataFrame

    def plot(self) -> Figure:
        """Draw the JSDs by round, as in the GAMS paper's Figure 2b."""
        from mesa_tima.viz.style import styled  # Matplotlib is slow to import

        return styled(_draw_rounds)(self)

    def save(self, folder: Path) -> None:
        """Write `scores.csv` and, if there were rounds, `rounds.png` into the training folder."""
        table = pd.concat([self.recall, self.rounds, self.log], axis=1).reset_index(names="stage")
        with atomic_output(folder / "scores.csv", True, is_ours=has_text("stage,")) as draft:
            draft.write_text(csv_text(table), "utf-8")
        picture, is_ours = folder / "rounds.png", has_text("Matplotlib")
        if not self.rounds.empty:
            with atomic_output(picture, True, is_ours=is_ours) as draft:
                self.plot().savefig(draft)
        elif picture.is_file() and is_ours(picture):
            picture.unlink()

    def __repr__(self) -> str:
        tables = {"Names recalled at addresses that were not trained on": self.recall}
        if not self.rounds.empty:
            tables["Days of the validation people"] = pd.concat(
                [self.rounds, self.floor.to_frame("other people").T]
            )
        parts = [
            f"{title}\n{table.T.to_string(float_format=lambda x: f'{round(x, 3):g}', na_rep='')}"
            for title, table in tables.items()
        ]
        return "\n\n".join([*parts, f"Kept {self.best} as {self.name}."])


def _draw_rounds(training: Training) -> Figure:
    from matplotlib.ticker import MaxNLocator

    from mesa_tima.viz.style import MUTED, add_line_legend, line_styles, new_figure

    figure, rounds = new_figure(4.4), training.rounds
    styles: dict[str, dict[str, Any]] = {
        "GAMS, on the validation people": line_styles(["GAMS"])["GAMS"] | {"marker": "o", "markersize": 3},
        "Other real people": {"color": MUTED, "linestyle": ":"},
    }
    model, floor = styles.values()
    titles = DAY_JSDS | {"mean_jsd": "Mean of the eight"}
    panels = figure.subplots(3, 3, sharex=True)
    for axes, (score, title) in zip(panels.flat, titles.items(), strict=True):
        axes.plot(range(len(rounds)), rounds[score], **model)
        axes.axhline(training.floor[score], **floor)
        axes.set_title(title, weight="bold")
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    panels[-1, 1].set_xlabel("Rounds of DPO")
    panels[1, 0].set_ylabel("JSD (lower is better)")
    add_line_legend(figure, styles)
    return figure
