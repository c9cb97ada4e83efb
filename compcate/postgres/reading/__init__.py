"""From files and pastes to plans."""

from compcate.postgres.reading.files import MAX_FILE_BYTES, read_plans

__all__ = ["MAX_FILE_BYTES", "read_plans"]
