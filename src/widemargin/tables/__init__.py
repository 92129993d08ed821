"""Read a table as people really save it, and write one that a spreadsheet opens safely.

`source` opens and decodes a file, `formats` cuts it into columns of cells as `layout` advises, and
`columns` types them. `reading` is the way in. `options`, `names` and `writing` load no heavy
library. Whatever is wrong with a file is a `ValueError`, such as `TableError`, or an `OSError`.
"""
