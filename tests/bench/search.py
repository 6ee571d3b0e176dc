"""Search, over descriptions of real size."""

from contextlib import ExitStack
from functools import partial

from tests.bench.harness import KIND_NAMES
from tests.bench.results import Row, Table, at_most, under, worst
from tests.bench.timing import in_turn, require

TITLE = "Search"
ABOUT = "A search reads every task's text, since it finds any substring and counts all the matches."
# Titles end with the task's number, and "the" is in most texts.
_SEARCHES = {"no hit": ("zyzzyva quux", False), "one old hit": ("(17)", True), "many hits": ("the", True)}
_TENFOLD = at_most(12)  # for ten times the text, with a fifth for noise


def run(bench):
    sizes, rows = (bench.medium // 10, bench.medium), []
    text = sum(len(f"{item.title}{item.description}".encode()) for item in bench.items(bench.medium, "real_text"))
    source = f"{text / 1e6:.0f} MB of {'real' if bench.real_board else 'made-up'} text"
    for kind, kind_name in KIND_NAMES.items():
        name = f"{kind_name}: slowest search over {bench.medium:,} tasks, {source}"
        if kind not in bench.kinds:
            yield Row(name, None, "ms", under(100), bench.lacking[kind_name])
            continue
        with ExitStack() as stack:
            boards = {size: stack.enter_context(bench.board(size, "real_text", kind)) for size in sizes}
            clients = {size: stack.enter_context(board.mcp()) for size, board in boards.items()}
            turns = {(what, size): partial(_call, clients[size], what) for what in _SEARCHES for size in sizes}
            turns |= {(what, "command"): partial(_command, boards[bench.medium], what) for what in _SEARCHES}
            ms = in_turn(turns, bench.rounds(7))
        yield worst(name, {what: ms[what, bench.medium] for what in _SEARCHES}, "ms", under(100))
        growth = {what: ms[what, sizes[1]] / ms[what, sizes[0]] for what in _SEARCHES}
        yield worst(f"{kind_name}: growth for ten times the text", growth, "×", _TENFOLD)
        rows += [[kind_name, what, *(ms[what, column] for column in (*sizes, "command"))] for what in _SEARCHES]
    header = ("Database", "Search", *(f"MCP, {size:,} tasks" for size in sizes), f"Command, {bench.medium:,} tasks")
    yield Table("Milliseconds:", header, rows)


def _call(client, what):
    return _checked(client.call("tam_task_list", search=_SEARCHES[what][0]), what)


def _command(board, what):
    return _checked(board.tam("task", "list", "--search", _SEARCHES[what][0], "--json"), what)


def _checked(reply, what):
    require(bool(reply.data["tasks"]) == _SEARCHES[what][1], f"the search for {what} gave {reply.data}")
    return reply.ms
