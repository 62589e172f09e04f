"""`python -m gtsops`, the same as the `gtsops` command."""

from gtsops.cli import app

if __name__ == "__main__":
    app(prog_name="gtsops")
