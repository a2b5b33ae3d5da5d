"""The defaults that both a Python signature and a command's `--help` show. It imports nothing."""

# Runs
RESIDENTS_PER_ZONE = 10
N_STEPS = 50
N_DAYS = 7
START_DATE = "2024-01-01"
PRIORS = "routine"

# Experiments
SEED = 0
N_SEEDS = 3
N_WHAT_IF_SEEDS = 5
WHAT_IF_MODEL = "clocked-tima"
COMPARED_SCENARIO = "pandemic"
HELD_OUT = 0.2
N_TEST_PEOPLE = 300  # or half of the people, if that is fewer

# Exports
MATSIM_MODE = "car"
WALK_KM = 1.0

# Data
ACS_YEAR = 2024
MIN_MATCH = 0.95

# Language models
LLM = "gemma3:12b"
CONCURRENCY = 4
TIMEOUT_S = 300.0
TEMPERATURE = 0.0
BUDGET = 220
WORDING = "observer"
PLANS_PER_PROFILE = 4
N_SIMILAR = 3

# Training
BASE_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
N_QUESTIONS = 10_000
LEARNING_RATE = 2e-4
N_ROUNDS = 3
N_PAIRS = 1_000
N_TRAIN_PEOPLE = 300
N_VALIDATION_PEOPLE = 50
