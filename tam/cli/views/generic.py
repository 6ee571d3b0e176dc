"""A readable form of any reply, so that a new operation needs no view."""

from tam.cli.columns import Column, pairs, table
from tam.cli.terminal import Lines, section
from tam.cli.views import Reply
from tam.service import Data


def anything(reply: Reply) -> Lines:
    return _lines(reply.data, 0)


def records(items: list[Data], indent: int = 0) -> Lines:
    keys = list(dict.fromkeys(key for item in items for key in item))
    # Only long prose is cut: an id, a time or a path is of use only whole.
    columns = [
        Column(_label(key).upper(), least=20 if any(" " in _words(item.get(key)) for item in items) else None)
        for key in keys
    ]
    return table(columns, ([_words(item.get(key)) for key in keys] for item in items), indent)


def _lines(data: Data, indent: int) -> Lines:
    if _are_records(data):
        yield from records(data, indent)
    elif isinstance(data, dict):
        nested = {key: value for key, value in data.items() if isinstance(value, dict) or _are_records(value)}
        yield from pairs(((_label(key), _words(data[key]) or "-") for key in data if key not in nested), indent)
        for key, value in nested.items():
            yield from section(" " * indent + _label(key), _lines(value, indent + 2))
    else:
        yield [_words(data) or "Nothing."]


def _are_records(value: Data) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _label(key: str) -> str:
    return key.replace("_", " ").capitalize()


def _words(value: Data) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ",".join(map(_words, value))
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_words(item)}" for key, item in value.items())
    return "" if value is None else str(value)
