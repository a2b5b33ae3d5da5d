"""What the day models that follow plans share: GAMS, its control, CoPB and LLMob."""
