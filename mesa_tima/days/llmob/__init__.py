"""LLMob (Wang et al. 2024)."""
