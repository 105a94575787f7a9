"""Lian et al., "Geography-Aware Sequential Location Recommendation", KDD 2020."""
