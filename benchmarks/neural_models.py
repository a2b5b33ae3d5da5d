"""What fitting the neural day models to New York's check-ins costs, and how they score beside TimeGeo.

Usage: python benchmarks/neural_models.py [MODEL ...]

They are fitted to a comparison's templates, and scored on the people by whom their fits are stopped, so
this is for tuning. Weights that are in the cache are not fitted again, and the seconds are then those of
their original fit. Give one model at a time to see its own peak of memory.
"""

import resource
import sys
import time

from measuring import new_york

import mesa_tima as mt
from mesa_tima.days.neural.encoding import split_people

folder = new_york()
city = mt.City.from_files(
    zones=folder / "zones.parquet", census=folder / "census.csv", pois=folder / "pois.csv"
)
data = mt.days.Trajectories.read(folder / "checkins.csv.gz", city)
templates, _ = data.split(300, 0)
_, validation = split_people(templates)
for name in sys.argv[1:] or ["timegeo", "movesim", "actstd", "dstpp"]:
    model = mt.days.day_model(name)(data.venue_city, templates, people=validation.people, n_days=28, rng=0)
    started = time.process_time()
    model.run_model()
    seconds, peak_gb = (
        time.process_time() - started,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024e-9,
    )
    print(f"{model.label}: generated in {seconds:.1f} CPU s, peak {peak_gb:.2f} GB")
    print(
        model.diagnostics, mt.days.evaluate_days(model, validation).round(3).to_dict(), sep="\n", flush=True
    )
