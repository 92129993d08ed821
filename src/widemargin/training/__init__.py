"""From data and settings to a model, without scikit-learn."""
