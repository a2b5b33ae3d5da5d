"""The labels that every table shares. Their order is the order of array axes and category codes."""

CATEGORIES = ("retail", "other", "education", "health", "arts", "food")
ACTIONS = ("explore", "return", "home")

SEXES = ("male", "female")
AGES = ("under 18", "18 to 60", "over 60")
# Round figures for the United States: the share of each age group that is in work.
EMPLOYMENT_RATE_BY_AGE = (0.0, 0.75, 0.30)
RACES = ("white", "black", "other")
LEVELS = ("low", "medium", "high")
NOT_EMPLOYED = "not employed"
# The thirteen industries of ACS table C24030, in its order.
INDUSTRIES = (
    "agriculture and mining",
    "construction",
    "manufacturing",
    "wholesale trade",
    "retail trade",
    "transport and utilities",
    "information",
    "finance and real estate",
    "professional services",
    "education and health care",
    "arts and food services",
    "other services",
    "public administration",
)

# A persona has one value of each attribute (TIMA Eq. 5). What a census does not tell is a missing value.
PERSONA = {
    "sex": SEXES,
    "age": AGES,
    "race": RACES,
    "industry": (NOT_EMPLOYED, *INDUSTRIES),
    "income": LEVELS,
    "education": LEVELS,
}

# What a language model is told of someone whose day it plans: the GAMS paper's profile.
PROFILE = ("sex", "age", "industry", "income", "education")
INTENTS = ("home", "work", *CATEGORIES)
# Codes in INTENTS. A category's is FIRST_CATEGORY plus its code in CATEGORIES.
HOME, WORK, FIRST_CATEGORY = range(3)
# A stay may also be at a pupil's own school, or at another's home. The paper's scores know neither.
STAY_INTENTS = (*INTENTS, "school", "visit")
SCHOOL, VISIT = len(INTENTS), len(INTENTS) + 1
