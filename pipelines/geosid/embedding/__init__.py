"""From a POI's attributes to its vector."""
