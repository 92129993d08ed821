"""Reading and writing models and data."""
