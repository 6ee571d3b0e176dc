"""Starting and steering runs, and getting their work onto the person's branch."""

import shlex
import shutil
from dataclasses import replace

from tam.errors import Invalid, TamError
from tam.runs.last_run import last_run
from tam.runs.options import RunOptions
from tam.service.operations import runs
from tam.service.queries.runs import RunReply
from tam.text import counted
from tam.tui import landing
from tam.tui.dialogs.base import Dialog
from tam.tui.dialogs.form import Field, Form, Values
from tam.tui.flows.base import Flows
from tam.tui.screen import MainScreen

FLOWS = Flows()
_CLIENTS = ("claude", "codex", "gemini")
_PROGRAM = "program"


def _number(text: str, what: str) -> float | None:
    try:
        return float(text.strip().removeprefix("$")) if text.strip() else None
    except ValueError:
        raise Invalid(f"{what} is a number") from None


def _count(text: str) -> int:
    if not (text.strip().isdecimal() and len(text) < 10):
        raise Invalid("workers is a whole number")
    return int(text)


def _options(last: RunOptions, values: Values) -> RunOptions:
    """Apply the form's values to the last run's options, which supply those that it has no field for."""
    try:
        command = tuple(shlex.split(values["command"]))
    except ValueError as error:
        raise Invalid(f"the command cannot be read: {error}") from None
    client, lands = None if values["agent"] == _PROGRAM else values["agent"], values["worktrees"] == "yes"
    into = values["land_on"].strip() or None
    if into and not lands:
        raise Invalid(f"landing on {into} needs worktrees; choose them, or empty the branch")
    if not lands:
        last = replace(last, copy=(), setup=None, remote=None)
    return replace(
        last,
        client=client,
        command=command,
        allow=last.allow if client else (),
        workers=_count(values["workers"]),
        check=values["check"].strip() or None,
        worktree=lands and not into,
        into=into,
        budget=_number(values["budget"], "the budget"),
    )


@FLOWS.add("new_run")
async def new_run(main: MainScreen) -> Dialog | None:
    session = main.state.session
    try:
        remembered = last_run(session.settings)
    except TamError as error:
        main.backend.report(error)
        return None
    first = RunOptions(client=next(filter(shutil.which, _CLIENTS), _CLIENTS[0]), workers=2, worktree=True)
    last, folder = remembered or (first, session.settings.folder)
    fields = [
        Field("agent", last.client or _PROGRAM, choices=(*_CLIENTS, _PROGRAM)),
        Field("command", shlex.join(last.command), "The program; or more arguments for a client"),
        Field("workers", str(last.workers)),
        Field("check", last.check or "", "Such as pytest -q. Work lands only if it passes."),
        Field("worktrees", "yes" if last.lands else "no", choices=("yes", "no")),
        Field("land_on", last.into or "", "A branch; empty for tam/<your branch>"),
        Field("budget", f"{last.budget:g}" if last.budget else "", "In US dollars; empty for no limit"),
    ]

    def start(values: Values) -> tuple[int, list[str]]:
        from tam.runs.detached import detach  # slow to import

        run = detach(session.settings._replace(folder=folder), _options(last, values))
        return run["run"], run.get("warnings", [])

    def started(reply: tuple[int, list[str]]) -> None:
        run_id, warnings = reply
        words = "\n".join([f"Started run {run_id}. It goes on when you quit.", *warnings])
        main.notify(words, severity="warning" if warnings else "information")
        main.app.call_later(main.show_view, "runs")

    form = Form(main.backend, "New run", f"In {folder}", fields, start, started, "start")
    form.is_slow = True
    form.preview = lambda values: shlex.join(["tam", "run", "--detach", *_options(last, values).arguments()])
    return form


def _chosen(main: MainScreen) -> RunReply:
    assert main.state.run is not None  # or the command is not on offer
    return main.state.run


@FLOWS.add("pause_run")
async def pause_run(main: MainScreen) -> None:
    session, run = main.state.session, _chosen(main)
    if run["state"] == "paused":
        steer, words = runs.resume, "goes on"
    else:
        steer, words = runs.pause, "is paused. Attempts under way finish."
    main.backend.write(lambda: steer(session, run["id"]), lambda _: main.notify(f"Run {run['id']} {words}"))


@FLOWS.add("resize_run")
async def resize_run(main: MainScreen) -> Dialog:
    session, run = main.state.session, _chosen(main)

    def resize(values: Values) -> str:
        count = runs.workers(session, run["id"], _count(values["workers"]))["run"]["workers"]
        return f"Run {run['id']} has {counted(count, 'worker')}"

    about = f"Run {run['id']}\nIt has {counted(run['workers'], 'worker')}. Attempts under way finish."
    return Form(main.backend, "Workers", about, [Field("workers", help="How many work at once")], resize, main.notify)


@FLOWS.add("stop_run")
async def stop_run(main: MainScreen) -> Dialog:
    session, run_id = main.state.session, _chosen(main)["id"]

    def stop(_: Values) -> str:
        runs.stop(session, run_id)
        return f"Run {run_id} is stopping"

    about = f"Run {run_id}\nIts agents are ended and their tasks go back in the queue. Their work so far is kept."
    return Form(main.backend, "Stop", about, [], stop, main.notify, "stop it")


@FLOWS.add("land_now")
async def land(main: MainScreen) -> None:
    main.notify("Landing what waits…")
    landing.drain(main.backend)


@FLOWS.add("take")
async def take(main: MainScreen) -> None:
    """Merge the target into the person's branch, once the landings that this dashboard started have ended."""
    session, backend = main.state.session, main.backend

    def merge() -> str:
        from tam.runs.landing.on_demand import take_target  # slow to import

        before = take_target(session)
        return f"Merged {before.into} into {before.users_branch}" if before.ahead else "There is nothing to merge"

    if backend.lander.waiting_since:
        main.notify("Merging once the accepted work has landed…")
    backend.lander.submit(merge, main.notify, backend.report, main.reload)
