"""From POI vectors and positions to codes, IDs and their statistics."""
