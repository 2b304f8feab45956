"""Lets `python -m crossview` run the command."""

from crossview.cli import main

if __name__ == "__main__":
    main()
