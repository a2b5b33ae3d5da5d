"""TimeGeo (Jiang et al. 2016)."""
