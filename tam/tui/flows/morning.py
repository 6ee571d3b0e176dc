"""What needs the person: the inbox, reviews, questions, and the report of what happened while they were away."""

from tam.service.operations import questions
from tam.tui.commands import COMMANDS
from tam.tui.dialogs.base import Dialog
from tam.tui.dialogs.form import Field, Form, Values
from tam.tui.dialogs.inbox import Inbox
from tam.tui.dialogs.report import Report
from tam.tui.flows.base import Flows, about, selected
from tam.tui.labels import named
from tam.tui.review.code import Work
from tam.tui.review.screen import Review
from tam.tui.review.workspace import open_in_terminal
from tam.tui.screen import MainScreen

FLOWS = Flows()


@FLOWS.add("needs_you")
async def needs_you(main: MainScreen) -> Dialog:
    return Inbox(main.backend, main.go_to)


@FLOWS.add("report")
async def report(main: MainScreen) -> Dialog:
    return Report(main.backend, main.state.away_since)


@FLOWS.add("accept")
async def accept(main: MainScreen) -> Dialog:
    return Review(main.backend, selected(main))


@FLOWS.add("reject")
async def reject(main: MainScreen) -> None:
    await main.app.push_screen(shown := Review(main.backend, selected(main)))
    await shown.action_reject()


@FLOWS.add("diff")
async def diff(main: MainScreen) -> Dialog:
    if main.state.offers(COMMANDS["accept"]) or main.state.offers(COMMANDS["reject"]):
        return Review(main.backend, selected(main))
    return Work(main.backend, selected(main), "The work of", {})


@FLOWS.add("shell")
async def shell(main: MainScreen) -> None:
    open_in_terminal(main.backend, selected(main).task.id, None, lambda *_: main.reload())


@FLOWS.add("answer")
async def answer(main: MainScreen) -> Dialog | None:
    session, detail = main.state.session, selected(main)
    asked = next((each for each in detail.questions if each["answer"] is None), None)
    if asked is None:
        return None
    options = {str(number): option for number, option in enumerate(asked["options"], 1)}

    def send(values: Values) -> str:
        text = options.get(values["answer"].strip(), values["answer"])
        questions.answer(session, detail.task.id, text, asked["number"])
        return f"Answered {named(detail.task)}"

    listed = "".join(f"\n{number}  {option}" for number, option in options.items())
    subject = about([detail.task], asked["text"] + listed)
    field = Field("answer", help="An option's number, or your own words" if options else "", rows=3)
    return Form(main.backend, "Answer", subject, [field], send, main.notify, "answer")
