"""Running models: into folders, in sweeps, side by side, and to fit them."""
