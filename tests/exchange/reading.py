"""Runs a reader with no database."""

from pathlib import Path

from tam.exchange.formats import FOREIGN, choose_format
from tam.exchange.source import open_source

SAMPLES = Path(__file__).parent / "samples"


def read(path, named=None, day_first=None):
    """The records by old id (or by title, where there is none), and the warnings."""
    with open_source(str(path), day_first) as source:
        reader = FOREIGN[choose_format(source, named)]
        with source.locating_errors():
            return {record.old_id or record.title: record for record in reader.read(source)}, source.warnings


def written(folder, content, name="input"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def states(records):
    return {old_id: record.state for old_id, record in records.items()}
