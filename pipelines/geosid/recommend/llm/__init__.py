"""Pro-GEO's recipe: a causal language model that is taught the ID tokens."""
