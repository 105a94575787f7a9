"""From raw rows to the check-ins, POIs and trajectories that a release keeps."""
