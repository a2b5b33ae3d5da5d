"""The base models, with their agents, space and DataCollector."""
