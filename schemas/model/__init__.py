"""The tables that `geosid train` stores beside a model."""
