"""What the scripts that draw the pictures in `docs/images` share."""

from pathlib import Path

IMAGES = Path(__file__).parents[2] / "docs" / "images"
DPI = 130  # figures are 5 inches wide, so that a phone can show their text
