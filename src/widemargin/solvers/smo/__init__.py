"""The default solver. `solver` is its Python side, and the compiled side begins in `driver`."""
