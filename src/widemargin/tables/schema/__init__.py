"""What a column is and how its cells are written, whether they come from a file or a frame.

`inference` finds a `Column` in training, a model stores it, and `parsing` applies it ever after.
"""
