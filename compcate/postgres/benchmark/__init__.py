"""Our benchmark: a question-and-answer site, its queries, and the treatment in Table 1 of the paper."""

from importlib.resources import files

from compcate.postgres.benchmark.queries import generate_queries
from compcate.postgres.collect.changes import Change

__all__ = ["arms", "generate_queries", "index_script", "setup_script"]

LITTLE_MEMORY = {"work_mem": "64kB", "temp_buffers": "800kB"}
MUCH_MEMORY = {"work_mem": "50MB", "temp_buffers": "100MB"}
# By default no table under 8 MB is read in parallel, and that is nearly all of these.
WORKERS = {"max_parallel_workers_per_gather": "2", "min_parallel_table_scan_size": "1MB"}


def arms() -> dict[str, Change]:
    """The paper's two arms, and four that each make one change to its control."""
    indexes = {"indexes": index_script(), "source": "The benchmark's indexes"}
    return {
        "control": Change(LITTLE_MEMORY),
        "treated": Change(MUCH_MEMORY, **indexes),
        "indexes": Change(LITTLE_MEMORY, **indexes),
        "memory": Change(MUCH_MEMORY),
        "no_nested_loops": Change(LITTLE_MEMORY | {"enable_nestloop": "off"}),
        "parallel": Change(LITTLE_MEMORY | WORKERS),
    }


def setup_script(scale: float) -> str:
    """A psql script that makes the tables with their primary keys, and fills them. Scale 1 has 20,000 posts."""
    return f"\\set scale {scale:f}\n" + files(__name__).joinpath("site.sql").read_text()


def index_script() -> str:
    """The treated arm's secondary indexes."""
    return files(__name__).joinpath("indexes.sql").read_text()
