"""Rewrite the table of docs/calibration.md: TIMA with a clock on New York's flows, before and after a fit.

python benchmarks/calibration.py [--splits 3]
"""

import argparse

from manual import rewrite_blocks
from measuring import new_york, real_city

import mesa_tima as mt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=3)
    seeds, city = range(parser.parse_args().splits), real_city()

    rows = ["| `--seed` | OD CPC before | after | Distance KL before | after |", "|---|--:|--:|--:|--:|"]
    for seed in seeds:
        calibration = mt.calibrate(city, new_york() / "flows.csv.gz", days=True, rng=seed)
        print(calibration.summary, flush=True)
        scores = calibration.scores.loc[["od_flow_cpc_tract", "trip_distance_kl"]].to_numpy().ravel()
        rows.append(f"| {seed} | {' | '.join(f'{score:.3f}' for score in scores)} |")
    rewrite_blocks("calibration.md", {"timed flows": "\n".join(rows)})


if __name__ == "__main__":
    main()
