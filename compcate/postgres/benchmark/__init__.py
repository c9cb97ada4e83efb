"""Our benchmark: a question-and-answer site, its queries, and the treatment in Table 1 of the paper."""

from importlib.resources import files

from compcate.postgres.benchmark.queries import generate_queries

__all__ = ["CONTROL_SETTINGS", "TREATED_SETTINGS", "generate_queries", "index_script", "setup_script"]

CONTROL_SETTINGS = {"work_mem": "64kB", "temp_buffers": "800kB"}
TREATED_SETTINGS = {"work_mem": "50MB", "temp_buffers": "100MB"}


def setup_script(scale: float) -> str:
    """A psql script that makes the tables with their primary keys, and fills them. Scale 1 has 20,000 posts."""
    return f"\\set scale {scale:f}\n" + files(__name__).joinpath("site.sql").read_text()


def index_script() -> str:
    """The treated arm's secondary indexes."""
    return files(__name__).joinpath("indexes.sql").read_text()
