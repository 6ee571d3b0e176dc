import os
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tam.settings import is_postgres


@contextmanager
def scratch_home(database):
    """Keeps a command off the user's home and TAM_ variables. Gives the database: the one named, or a throwaway."""
    with TemporaryDirectory(prefix="tam-soak-") as folder:
        for name in [name for name in os.environ if name.startswith("TAM_")]:
            del os.environ[name]
        os.environ["HOME"] = folder
        database = database or f"{folder}/soak.db3"
        yield database if is_postgres(database) else str(Path(database).resolve())
