"""Real people's timed days, from check-ins or stays."""
