"""Goes through a run without holding it in memory: each PE is reduced to small digests, which are merged and cached."""
