"""The names of the metrics, in the order of `evaluate`'s result."""

OBSERVED = "Observed"  # the label of the real side
HEADLINE = (
    "trip_distance_kl",
    "od_flow_cpc_tract",
    "visitation_density_mse",
    "visits_per_location_ks",
    "poi_proportion_kl",
    "category_mix_kl",
    "stratified_od_cpc",
)
LAWS = ("rank_frequency_rmse", "radius_of_gyration_kl", "returner_mae")
# These describe one side alone. The observed side's have the prefix "observed_".
DESCRIPTIVE = (
    "radius_of_gyration_median_km",
    "returner_k_star",
    "resident_radius_of_gyration_median_km",
    "resident_returner_k_star",
    "experienced_segregation",
    "experienced_segregation_low",
    "experienced_segregation_medium",
    "experienced_segregation_high",
    "home_stay_rate",
    "income_rank_correlation",
)
HOTSPOTS = tuple(
    f"hotspots_{level}_{name}"
    for level in ("high", "low")
    for name in ("simulated", "observed", "intersection", "union", "recall", "precision", "jaccard")
)
METRICS = (*HEADLINE, *LAWS, *DESCRIPTIVE, *(f"observed_{name}" for name in DESCRIPTIVE), *HOTSPOTS)

# Of timed days, in the order of the GAMS paper's Table 1, with its titles.
DAY_JSDS = {
    "fvloc_jsd": "FVLoc",
    "actprob_jsd": "ActProb",
    "distance_jsd": "Distance",
    "radius_jsd": "Radius",
    "si_jsd": "SI",
    "sd_jsd": "SD",
    "dard_jsd": "DARD",
    "stvd_jsd": "STVD",
}
DAY_VARIANTS = {"stvd_cell_jsd": "STVD on cells", "fvloc_shape_jsd": "FVLoc's shape"}
