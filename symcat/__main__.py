"""`python -m symcat` runs the command line."""

from symcat.cli import main

if __name__ == "__main__":
    main(prog_name="symcat")
