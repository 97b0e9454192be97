"""`python -m facepgm.cli`, for when the `facepgm` script is not on the path."""

from facepgm.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
