"""Recommenders that train on a release, and the protocol that scores them."""
