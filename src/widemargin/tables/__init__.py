"""Read a table as people really save it, and write one that a spreadsheet opens safely.

`reading` is the way in. `source` opens a file, and `delimited` or `formats` cuts it into columns of
cells, below the header that `layout` finds. From those cells, or a frame's, `inference` finds the
`schema` in training, and `parsing` applies it ever after. Whatever is wrong with a file is a
`ValueError` or an `OSError`.
"""
