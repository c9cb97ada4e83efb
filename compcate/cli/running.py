"""What every command does around its work: show progress, check its outputs first, and stop cleanly."""

import errno
import functools
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from compcate.cli.progress import showing_progress
from compcate.errors import InputError, WriteError
from compcate.io.files import check_outputs, check_table_name, hold, written_together
from compcate.io.stopping import stoppable

Paths = Iterable[Path | None]

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def running(work: Callable[..., None], label: str, afterwards: str = "No file was written.") -> Callable[..., None]:
    """`work` as a command. `label` stands beside its progress, and `afterwards` says what a stop leaves."""

    @functools.wraps(work)
    def command(*arguments: Any, **options: Any) -> None:
        with stoppable(afterwards), written_together(), _naming_a_full_disk(), showing_progress(label):
            work(*arguments, **options)

    return command


@contextmanager
def _naming_a_full_disk() -> Iterator[None]:
    """For standard output and temporary files. The files that a user named say so themselves."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        try:
            sys.stdout.flush()
        except OSError:  # Python would try again as it exits, and complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise WriteError(f"{error.filename or 'The output'} cannot be written: {error.strerror}.") from None


def claim_outputs(tables: Paths = (), files: Paths = (), *, inputs: Paths = ()) -> None:
    """Before any work: refuse what could not be written. The others appear together, when the command is done."""
    tables = list(tables)
    for path in tables:
        check_table_name(path)
    outputs = [path for path in (*tables, *files) if path]
    check_outputs(outputs, inputs)
    hold(outputs)


@contextmanager
def output_folder(folder: Path | None) -> Iterator[None]:
    """Make the folder, and take back what was made if the work fails and leaves it empty."""
    made = [each for each in (folder, *folder.parents) if not os.path.lexists(each)] if folder else []
    try:
        try:
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: cannot be made: {error.strerror}.") from None
        with written_together():
            yield
    except BaseException:
        for each in made:
            with suppress(OSError):
                each.rmdir()
        raise


def become(command: list[str]) -> None:
    """Give this process over to another program."""
    if sys.platform == "win32":  # its exec leaves the console at once, and splits a path at each space
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)
