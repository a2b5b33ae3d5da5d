"""The TIMA authors' JSON Lines, joined from texts that are made once for each resident, place and number."""

import json
from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from mesa_tima.export.pieces import check_run, read_pieces
from mesa_tima.export.tables import STEP_DURATION
from mesa_tima.export.writing import as_bytes, joined, opening_of, streaming
from mesa_tima.files.outputs import StrPath
from mesa_tima.geometry import haversine_km
from mesa_tima.results import DayResults, Results, has_clock
from mesa_tima.vocabulary import ACTIONS

# The categories as the TIMA authors' files spell them.
_AUTHORS_CATEGORIES = (
    "Wholesale & Retail Trade, Transportation and Warehousing",
    "Others",
    "Educational Services",
    "Health Care and Social Assistance",
    "Arts, Entertainment, and Recreation",
    "Accommodation and Food Services",
)
_OPENING = '{"agent_id":'
_PARTS_PER_KM = 10_000
_ROWS_PER_JOIN = 20_000  # few enough for their text to stay in the processor's cache


def write_jsonl(run: Results, path: StrPath, overwrite: bool = False) -> None:
    """Write the visits to places in the TIMA authors' JSON Lines, which count agents from "0".

    Args:
        run: A model or a saved run. Each of a day run's stays at a listed place is a visit, in the step in
            which it starts.
        path: The file to write. It is gzipped if its name ends in .gz.
        overwrite: Replace an earlier file of this format.
    """
    check_run(run)
    with streaming(path, overwrite, lambda file: opening_of(file).startswith(_OPENING.encode())) as stream:
        pois, population = run.city.pois, run.population
        zones = _quoted(pois["zone"].cat.categories.tolist())
        places = joined(
            *(',"poi_id":', _quoted(pois["poi_id"].tolist())),
            *(',"poi_cbg":', zones.take(pois["zone"].array.codes)),
            *(',"category":', _quoted(_AUTHORS_CATEGORIES).take(pois["category"].array.codes)),
        )
        actions = joined(',"action":', _quoted(ACTIONS), ',"dist_km":')
        home_of_id = np.zeros(population["resident"].max() + 1, np.int32)
        home_of_id[population["resident"]] = population["home_zone"].array.codes

        for table, share_done in read_pieces(run, ["start", "poi_id", "latitude", "longitude"]):
            visits = _stays_as_visits(run, table) if has_clock(run) else table
            is_at_place = visits["poi_id"].array.codes >= 0
            step = visits["step"].to_numpy()[is_at_place]
            place, action = (visits[name].array.codes[is_at_place] for name in ("poi_id", "action"))
            distance = np.rint(visits["distance_km"].to_numpy(float)[is_at_place] * _PARTS_PER_KM)
            whole_km, fraction = np.divmod(distance.astype(np.int64), _PARTS_PER_KM)
            agent, ids = pd.factorize(visits["resident"].to_numpy()[is_at_place])
            agents = joined(
                f'{_OPENING}"', ids - 1, '","home_cbg":', zones.take(home_of_id[ids]), ',"time_step":'
            )
            for first in range(0, len(place), _ROWS_PER_JOIN):
                rows = slice(first, first + _ROWS_PER_JOIN)
                lines = joined(
                    *(agents.take(agent[rows]), step[rows], places.take(place[rows])),
                    *(actions.take(action[rows]), whole_km[rows], _line_endings().take(fraction[rows])),
                )
                stream.file.write(as_bytes(lines))
            stream.report(share_done)


def _quoted(texts: Iterable[str]) -> pa.Array:
    return pa.array(map(json.dumps, texts), pa.string())


@cache
def _line_endings() -> pa.Array:
    """Return the end of a line from the decimal point on, for each fraction of a kilometre."""
    return pa.array([f".{f'{parts:04}'.rstrip('0') or 0}}}\n" for parts in range(_PARTS_PER_KM)])


def _stays_as_visits(run: DayResults, stays: pd.DataFrame) -> pd.DataFrame:
    latitude, longitude = stays["latitude"].to_numpy(), stays["longitude"].to_numpy()
    # Everyone's first stay is at home, so a visit's previous row is always the same resident's.
    distance_km = haversine_km(latitude, longitude, np.roll(latitude, 1), np.roll(longitude, 1))
    pair = stays["resident"].astype(np.int64) * (len(run.city.pois) + 1) + stays["poi_id"].array.codes
    action = np.where(pair.duplicated(), ACTIONS.index("return"), ACTIONS.index("explore"))
    return stays.assign(
        distance_km=distance_km,
        step=(stays["start"] - run.start) // STEP_DURATION + 1,
        action=pd.Categorical.from_codes(action, ACTIONS),
    )
