"""Every operation, through every interface, on each kind of database, at every size."""

from contextlib import ExitStack

from tests.bench.harness import KIND_NAMES
from tests.bench.results import Row, Table, at_most, number, worst
from tests.bench.script import Player, labels, play_days

TITLE = "Every operation"
ABOUT = (
    "Each operation is played on the three sizes in turn. There are too many to run often as commands, so those "
    "that seem to miss the target, up to six, are timed seven more times, and that figure stands."
)
CLI_GROWTH, MCP_GROWTH = at_most(1.2), at_most(1.5)
_INTERFACES = {"json": "`--json`", "people": "for people", "mcp": "MCP"}
_MOST_RETIMED = 6


def run(bench):
    tables = []
    for kind, kind_name in KIND_NAMES.items():
        columns = {}
        for interface, words in _INTERFACES.items():
            name = f"{kind_name}, {words}: worst growth from 100 to {bench.large:,} tasks"
            target = MCP_GROWTH if interface == "mcp" else CLI_GROWTH
            if kind not in bench.kinds:
                yield Row(name, None, "×", target, bench.lacking[kind_name])
                continue
            columns[words] = ms = _measure(bench, kind, interface, target)
            yield worst(name, {label: ms[label][-1] / ms[label][0] for label in _judged(interface)}, "×", target)
            if interface == "people":
                whole = f"{kind_name}, `workflow` for people, which prints all {bench.large:,} tasks"
                yield Row(whole, ms["workflow"][-1], "ms")
        if columns:
            rows = [
                [label, *(" / ".join(map(number, ms[label])) if label in ms else "" for ms in columns.values())]
                for label in labels("json")
            ]
            caption = f"{kind_name}: ms at {' / '.join(f'{size:,}' for size in bench.sizes)} tasks"
            tables.append(Table(caption, ("Operation", *columns), rows))
    yield from tables


def _judged(interface):
    return [label for label in labels(interface) if (interface, label) != ("people", "workflow")]


def _measure(bench, kind, interface, target):
    """{label: its milliseconds at each size}."""
    wanted = labels(interface)
    with ExitStack() as stack:
        boards = [stack.enter_context(bench.board(size, kind=kind)) for size in bench.sizes]
        players = [stack.enter_context(Player(board, interface)) for board in boards]
        ms = play_days(players, wanted, bench.rounds(31) if interface == "mcp" else 1)
        growth = {label: ms[label, players[-1]] / ms[label, players[0]] for label in _judged(interface)}
        doubtful = sorted((label for label in growth if growth[label] > target.limit), key=growth.get, reverse=True)
        if interface != "mcp":
            ms |= play_days([players[0], players[-1]], doubtful[:_MOST_RETIMED], bench.rounds(7))
    return {label: [ms[label, player] for player in players] for label in wanted}
