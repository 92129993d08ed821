"""Read a table as people really save it, and write one that a spreadsheet opens safely.

Import from the modules: `options`, `names` and `writing` load no heavy library.

    from widemargin.tables.options import ReadOptions, TableError
    from widemargin.tables.reading import read_chunks, read_table
    from widemargin.tables.table import Table
    from widemargin.tables.writing import csv_lines

To train, read the whole file ("-" is standard input):

    table = read_table("penguins.csv", ReadOptions(delimiter=";"))
    table.frame                   # float64, datetime64 or category; missing is NaN or NaT
    table.kinds                   # {name: "number" | "date" | "text"}
    table.lines                   # each row's line in the file
    table.left_out                # [LeftOut(line, reason)], the rows that are not in the frame
    table.account                 # sentences that say how the file was read
    target = table.find("3")      # a name, or a position from 1
    table.labels(target)          # the column as it was typed; None where there is no value

To predict, read the columns that a model needs, under its names and as its kinds:

    for chunk in read_chunks("new.csv", table.kinds, trained_on=table.names, target=target):
        stream.write(csv_lines(zip(chunk.lines, predict(chunk.frame))))
        print(chunk.left_out)     # with chunk.lines, these are all the rows of the input

Where the file is LIBSVM text, both give one `widemargin.libsvm.data.LibsvmData` in place of a
`Table`. Whatever is wrong with a file is a `ValueError`, such as `TableError`, or an `OSError`.
"""
