"""A small transformer over ID tokens, with a pointer into the user's own past."""
