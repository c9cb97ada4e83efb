"""Where the files that ship with the package are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries app.py, pages/ and data/ inside the package; a checkout has them beside it.
APP_FOLDER = _PACKAGE / "app" if (_PACKAGE / "app").is_dir() else _PACKAGE.parent
DATA_FOLDER = APP_FOLDER / "data"
