"""Run the command line with `python -m widemargin`."""

from widemargin.cli.app import main

if __name__ == "__main__":
    main()
