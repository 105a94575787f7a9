"""The optional inputs of recommenders."""
