"""DPGR: one sequence of content and POI behaviour, conditioned on state, retrieved by intent."""
