import numpy as np
import pandas as pd

from mesa_tima.metrics import METRICS
from mesa_tima.viz import ranking

KL, CPC, MSE = "trip_distance_kl", "od_flow_cpc_tract", "visitation_density_mse"


def scores(**models):
    tables = {label: pd.DataFrame(columns) for label, columns in models.items()}
    return pd.concat(tables, names=["model", "seed"]).reindex(columns=METRICS)


def test_a_narrow_lead_on_two_scores_does_not_cancel_a_rout_on_one():
    table = ranking.rank_models(
        scores(
            a={KL: [0.1, 0.3], CPC: [0.1, 0.1], MSE: [1.0, 1.0]},
            b={KL: [0.3, 0.3], CPC: [0.5, 0.5], MSE: [1.2, 1.2]},
            c={KL: [1.2, 1.2], CPC: [0.2, 0.2], MSE: [2.0, 2.0]},
        )
    )
    assert table["rank"].to_dict() == {"b": 1, "a": 2, "c": 3}
    np.testing.assert_allclose(table["shortfall"], np.array([0.1 + 0 + 0.2, 0 + 1 + 0, 1 + 0.75 + 1]) / 3)
    np.testing.assert_allclose(table.loc["a", [KL, f"{KL}_sd"]], [0.2, 0.02**0.5])


def test_a_score_that_one_seed_lacks_is_undefined_and_ranks_nobody():
    table = scores(a={KL: [0.1, np.nan], CPC: [0.1, 0.1]}, b={KL: [0.5, 0.5], CPC: [0.2, 0.2]})
    assert ranking.rank_models(table)["rank"].to_dict() == {"b": 1, "a": 2}
    assert ranking.formatted(table, [KL, MSE]).to_dict() == {KL: {"a": "undefined", "b": "0.500 ± 0.000"}}


def test_a_small_spread_does_not_read_as_none():
    cells = ranking.formatted(scores(a={CPC: [0.3, 0.3002]}, b={CPC: [0.2]}), [CPC])[CPC]
    assert cells.tolist() == ["0.300 ± <0.001", "0.200"]


def test_the_verdict_tells_wins_and_losses_from_noise():
    table = scores(
        TIMA={KL: [0.10, 0.11, 0.12], CPC: [0.20, 0.21, 0.22], MSE: [0.1, 0.3, 0.5]},
        rival={KL: [0.20, 0.21, 0.22], CPC: [0.30, 0.31, 0.32], MSE: [0.2, 0.4, 0.6]},
    )
    assert ranking.verdict(table, "TIMA", "rival") == (
        "TIMA beats rival on distance KL. TIMA is worse than rival on OD CPC. "
        "TIMA and rival cannot be told apart on density MSE."
    )


def test_the_verdict_admits_no_win_and_a_single_seed():
    verdict = ranking.verdict(scores(TIMA={KL: [0.2]}, rival={KL: [0.1]}), "TIMA", "rival")
    assert verdict.startswith("TIMA does not beat rival on any score.")
    assert verdict.endswith("may be noise.")
