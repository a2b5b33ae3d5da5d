"""The names of the catalogue's metrics by group, in the order of `evaluate`'s result."""

import mesa_tima.metrics.catalogue as catalogue

OBSERVED = "Observed"  # the label of the real side
HEADLINE = tuple(metric.name for metric in catalogue.HEADLINE_METRICS)
LAWS = tuple(metric.name for metric in catalogue.LAW_METRICS)
DESCRIPTIVE = tuple(metric.name for metric in catalogue.DESCRIPTIONS)
HOTSPOTS = tuple(metric.name for metric in catalogue.HOTSPOT_METRICS)
METRICS = (*HEADLINE, *LAWS, *DESCRIPTIVE, *(m.name for m in catalogue.OBSERVED_DESCRIPTIONS), *HOTSPOTS)

DAY_JSDS = {metric.name: metric.label for metric in catalogue.PAPER_DAY_METRICS}
DAY_VARIANTS = {metric.name: metric.label for metric in catalogue.VARIANT_DAY_METRICS}
