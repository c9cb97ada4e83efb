"""A private PostgreSQL cluster that lives for one `with` block."""

import os
import re
import shutil
import stat
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from psycopg.conninfo import make_conninfo

from compcate.errors import CompcateError, InputError

_INSTALL_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "usr/local/pgsql/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
)
_LONGEST_SOCKET_FOLDER = 60  # a socket's whole path has to fit in about 100 bytes
_LOADED = "control"
_CONFIGURATION = """
listen_addresses = ''
port = 5432
unix_socket_directories = '{folder}'
shared_buffers = 256MB
fsync = off
autovacuum = off
"""
# A shell owns the server and waits for its own input to end. That happens however this process dies, even by SIGKILL.
_KEEPER = """
trap '' HUP INT TERM PIPE
bin=$1 folder=$2
{ "$bin/initdb" -D "$folder/data" -U compcate -A trust -E UTF8 --locale=C --no-sync &&
  printf '%s' "$3" >> "$folder/data/postgresql.conf" &&
  "$bin/pg_ctl" -D "$folder/data" -w start; } >> "$folder/log" 2>&1 < /dev/null
echo $?
read -r _
"$bin/pg_ctl" -D "$folder/data" -w -m immediate stop > /dev/null 2>&1
rm -rf -- "$folder"
"""
_ANALYZE_EXPRESSION_INDEXES = r"""
select distinct format('analyze %s', indrelid::regclass) from pg_index where indexprs is not null \gexec
"""


@dataclass(frozen=True)
class Cluster:
    """Reached only through a socket in a folder that no other user can open."""

    folder: Path
    binaries: Path

    def dsn(self, database: str = "postgres") -> str:
        # Each of these is given so that no PG* variable can lead the connection to another server.
        return make_conninfo(
            host=str(self.folder), hostaddr="", port=5432, user="compcate", dbname=database, options=""
        )

    def run_script(self, database: str, script: str, name: str) -> None:
        """Run SQL through psql, so that the output of pg_dump loads as it is."""
        done = subprocess.run(
            [self.binaries / "psql", "-X", "-q", "-v", "ON_ERROR_STOP=1", "-f", "-", "-d", self.dsn(database)],
            input=script.encode(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=_environment() | {"PGCLIENTENCODING": "UTF8"},
        )
        if done.returncode:
            said = done.stderr.decode(errors="replace")
            errors = re.findall(r"<stdin>:(\d+): (?:ERROR|FATAL|error): +(.*)", said)
            raise InputError(f"{name}, line {errors[-1][0]}: {errors[-1][1]}" if errors else f"{name}: {said.strip()}")

    def load(self, setup: str, name: str) -> str:
        """The DSN of a database that this script has filled, with fresh statistics."""
        self.run_script("postgres", f"create database {_LOADED}", "The cluster")
        self.run_script(_LOADED, setup, name)
        self.run_script(_LOADED, "vacuum (freeze, analyze); checkpoint", "The cluster")
        return self.dsn(_LOADED)

    def copy_with(self, indexes: str, name: str) -> str:
        """The DSN of a copy of the loaded database, with the same rows and statistics and with these indexes."""
        copy = f"indexed_{uuid.uuid4().hex}"
        self.run_script("postgres", f"create database {copy} template {_LOADED}", "The cluster")
        self.run_script(copy, indexes, name)
        self.run_script(copy, _ANALYZE_EXPRESSION_INDEXES + "checkpoint", "The cluster")
        return self.dsn(copy)


def find_binaries() -> Path | None:
    """The folder of PostgreSQL's server programs: the one on PATH, or else the newest in the usual places."""
    on_path = shutil.which("initdb")
    installed = [folder for pattern in _INSTALL_FOLDERS for folder in Path("/").glob(pattern)]
    installed.sort(key=lambda folder: [int(part) for part in re.findall(r"\d+", str(folder))], reverse=True)
    folders = [Path(on_path).resolve().parent, *installed] if on_path else installed
    return next((f for f in folders if all((f / name).exists() for name in ("initdb", "pg_ctl", "psql"))), None)


@contextmanager
def throwaway_cluster() -> Iterator[Cluster]:
    binaries = find_binaries()
    if binaries is None:
        raise CompcateError(
            "PostgreSQL's server programs were not found. Install them (apt install postgresql, or brew install "
            "postgresql), put the folder of initdb on PATH, or give a database with --dsn."
        )
    owner = _server_owner()
    folder = Path(tempfile.mkdtemp(prefix="compcate-", dir=_temporary_folder(for_others=bool(owner))))
    try:
        if owner:
            os.chown(folder, owner["user"], owner["group"])
        with subprocess.Popen(
            ["/bin/sh", "-c", _KEEPER, "sh", binaries, folder, _CONFIGURATION.format(folder=folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env=_environment(),
            process_group=0,
            **owner,
        ) as keeper:
            if not keeper.stdout or keeper.stdout.readline().strip() != b"0":
                log = folder / "log"
                said = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
                raise CompcateError(f"The throw-away cluster did not start: {' '.join(said[-5:])}")
            try:
                yield Cluster(folder, binaries)
            finally:
                keeper.communicate(b"\n")
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _server_owner() -> dict[str, Any]:
    """PostgreSQL refuses to run as root."""
    if os.geteuid():
        return {}
    import pwd

    accounts = {account.pw_name: account for account in pwd.getpwall()}
    account = accounts.get("postgres") or accounts.get("nobody")
    user, group = (account.pw_uid, account.pw_gid) if account else (65534, 65534)
    return {"user": user, "group": group, "extra_groups": []}


def _temporary_folder(for_others: bool) -> Path:
    folder = Path(tempfile.gettempdir()).resolve()
    is_open = all(part.stat().st_mode & stat.S_IXOTH for part in (folder, *folder.parents))
    is_plain = re.fullmatch(rf"[\w/.+-]{{1,{_LONGEST_SOCKET_FOLDER}}}", str(folder), re.ASCII)
    return folder if is_plain and (is_open or not for_others) else Path("/tmp")


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith("PG")} | {"LC_ALL": "C"}
