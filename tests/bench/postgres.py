"""A PostgreSQL server of the benchmark's own, with default durability. Its cluster keeps the boards between runs."""

import os
import shutil
import subprocess
import uuid
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import psutil

from tests.bench.harness import CACHE
from tests.support.postgres import find_program, free_port

_FOLDER = CACHE / "postgres"
_DATA = _FOLDER / "data"
_USERS = _FOLDER / "users"  # a file for each run that is using the server
_PASSWORD = _FOLDER / "password"


class Server:
    def __init__(self, port):
        self._address = f"postgresql://bench:{_PASSWORD.read_text()}@127.0.0.1:{port}"

    def sql(self, text, database="postgres"):
        import psycopg

        with psycopg.connect(f"{self._address}/{database}", autocommit=True) as connection:
            cursor = connection.execute(text)
            return [row[0] for row in cursor] if cursor.description else None

    @contextmanager
    def copy(self, name, version, fill):
        cached, own = f"{name}_v{version}", f"copy_{uuid.uuid4().hex}"
        known = self.sql("SELECT datname FROM pg_database")
        try:
            if cached not in known:
                self.sql(f"CREATE DATABASE {own}")
                fill(f"{self._address}/{own}")
                self.sql("VACUUM (ANALYZE, FREEZE)", own)  # as autovacuum would have, on a board that grew over time
                for stale in (each for each in known if each.startswith(f"{name}_v")):
                    self.sql(f"DROP DATABASE IF EXISTS {stale}")
                self.sql(f"ALTER DATABASE {own} RENAME TO {cached}")
            self.sql(f"CREATE DATABASE {own} TEMPLATE {cached} STRATEGY FILE_COPY")
            yield f"{self._address}/{own}"
        finally:
            self.sql(f"DROP DATABASE IF EXISTS {own} WITH (FORCE)")


def start_server(closing, lacking):
    """Runs at the same time share the server, and the last one to end stops it."""
    initdb = find_program("initdb")
    if not initdb or not find_spec("psycopg"):
        lacking["PostgreSQL"] = "psycopg is not installed" if initdb else "no initdb was found"
        return None
    programs = Path(initdb).resolve().parent
    # PostgreSQL refuses to run as root.
    owner = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None

    def run(program, *arguments, check=True):
        command = [programs / program, "-D", _DATA, *arguments]
        return subprocess.run(command, user=owner, cwd=_FOLDER, check=check, capture_output=True, text=True)

    def leave():
        (_USERS / str(os.getpid())).unlink()
        if not any(psutil.pid_exists(int(user.name)) for user in _USERS.iterdir()):
            run("pg_ctl", "stop", "-m", "fast", check=False)

    _USERS.mkdir(parents=True, exist_ok=True)
    (_USERS / str(os.getpid())).touch()
    closing.callback(leave)
    try:
        if not _DATA.exists():
            _PASSWORD.touch(mode=0o600)
            _PASSWORD.write_text(uuid.uuid4().hex)
            for path in (_FOLDER, _PASSWORD) if owner else ():
                shutil.chown(path, owner)
            run("initdb", "-U", "bench", "-A", "scram-sha-256", f"--pwfile={_PASSWORD}", "-E", "UTF8", "--no-locale")
        if run("pg_ctl", "status", check=False).returncode:
            options = f"-p {free_port()} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
            run("pg_ctl", "start", "-w", "-l", _FOLDER / "log", "-o", options)
    except subprocess.CalledProcessError as error:
        lacking["PostgreSQL"] = f"the server did not start: {error.stderr.strip()[-200:]}"
        return None
    return Server((_DATA / "postmaster.pid").read_text().splitlines()[3])
