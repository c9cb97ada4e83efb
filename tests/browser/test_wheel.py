"""The built wheel, in an environment of its own that borrows only the dependencies."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from benchmarks.server import running_server
from compcate.dashboard.runtime.navigation import PAGES

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The new environment's Python, and its copy of the package."""
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT, cwd=folder)
    venv.create(folder / "env", symlinks=True)
    python, wheel = str(folder / "env/bin/python"), next(folder.glob("*.whl"))
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel, cwd=folder)
    package = Path(run(python, "-c", "import compcate; print(compcate.__path__[0])", cwd=folder))
    (package.parent / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert package.is_relative_to(folder)
    return python, package


def test_the_wheel_is_typed_and_has_its_command(installed, tmp_path):
    python, package = installed
    assert (package / "py.typed").exists()
    assert "dashboard" in run(Path(python).with_name("compcate"), "--help", cwd=tmp_path)


def test_the_installed_dashboard_runs_every_page_with_its_theme_and_writes_only_to_its_cache(
    installed, new_tab, tmp_path
):
    python, package = installed
    before = files_in(package)
    with running_server(tmp_path, python) as server:
        tab = new_tab(server.address)
        for page in PAGES:
            address = "" if page is PAGES[0] else page.name.replace("_", "-")
            tab.goto(f"/{address}?size=100&shops=500&models=Compositional")
            tab.settle()
            assert tab.locator("[data-testid=stPlotlyChart], .frame canvas, [data-testid=stRadio]").count(), page.title
        theme = run(python, "-c", "from compcate.files import APP_FOLDER; print(APP_FOLDER)", cwd=tmp_path)
    assert (Path(theme) / ".streamlit/config.toml").read_text() == (ROOT / ".streamlit/config.toml").read_text()
    assert "Traceback" not in server.log.read_text()
    assert files_in(package) == before
    assert {path.name for path in tmp_path.iterdir()} == {"cache", "server.log"}
