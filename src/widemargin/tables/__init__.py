"""Read a table as people really save it, and write one that a spreadsheet opens safely.

`source` opens a file, `formats` and `delimited` cut it into columns of cells as `layout` advises,
and `table` reads those by a schema. `reading` is the way in. `options`, `names` and `writing` load
no heavy library. Whatever is wrong with a file is a `ValueError` or an `OSError`.
"""
