"""Switching, making and changing projects."""

from functools import partial

from tam.errors import Invalid
from tam.service.operations import projects
from tam.service.queries.dashboard.search import has_words
from tam.service.queries.dashboard.summary import Summary, read_projects
from tam.tui.commands import COMMANDS, command_action
from tam.tui.dialogs.base import Dialog
from tam.tui.dialogs.form import Field, Form, Values
from tam.tui.dialogs.picker import Option, Picker
from tam.tui.flows.base import Flows
from tam.tui.labels import needs_you
from tam.tui.lines import Line, fit, meter
from tam.tui.screen import MainScreen

FLOWS = Flows()


async def _switch(main: MainScreen, name: str) -> None:
    try:
        await main.show_project(main.state.session.settings.with_project(name))
    except Invalid as error:  # the Rust tam allowed names that this one does not
        main.backend.report(error)


def _progress(summary: Summary) -> Line:
    needs = needs_you(summary.attention_total) if summary.attention_total else ""
    done = meter(summary.finished / max(1, summary.total), 8, "green")
    return ((f"{needs}  ", "bold amber"), *done, *fit([(f" {summary.finished:,}/{summary.total:,}", "muted")], 14))


def _name(main: MainScreen) -> str:
    return main.state.session.project_name or ""


def _make_current(main: MainScreen, name: str) -> None:
    main.use(main.state.session.settings._replace(current_project=name))


@FLOWS.add("projects")
async def choose(main: MainScreen) -> Dialog:
    session, current = main.state.session, _name(main)
    offered = [command for command in COMMANDS.values() if command.group == "Projects" and main.state.offers(command)]

    def commands(typed: str) -> list[Option]:
        options = [
            Option(each.name, ((f"  {each.words}…", "muted"),), (), partial(main.run_action, command_action(each.name)))
            for each in offered
            if has_words(each.words, typed)
        ]
        if typed and COMMANDS["new_project"] in offered:
            label = ((f"  New project “{typed}”…", "muted"),)
            options.append(Option("make", label, (), lambda: main.app.push_screen(_making(main, typed))))
        return options

    def project(name: str, summary: Summary) -> Option:
        label = (("● " if name == current else "  ", "accent"), (name, "bold"))
        return Option(f":{name}", label, _progress(summary), partial(_switch, main, name))

    def found(typed: str) -> list[Option]:
        return [project(name, summary) for name, summary in read_projects(session, typed).items()]

    return Picker(main.backend, "Projects", "Type a project's name", commands, found, found_first=True)


def _making(main: MainScreen, name: str) -> Dialog:
    session = main.state.session
    is_first = session.settings.project is None

    def add(values: Values) -> str:
        made = projects.add(session, values["name"])["project"]["name"]
        if is_first:  # so that it is there the next time
            projects.use(session, made)
        return made

    def added(made: str) -> None:
        if is_first:
            _make_current(main, made)
        main.app.call_later(_switch, main, made)

    return Form(main.backend, "New project", "", [Field("name", name)], add, added, "make it")


@FLOWS.add("new_project")
async def new_project(main: MainScreen) -> Dialog:
    return _making(main, _name(main) if main.state.no_project else "")


@FLOWS.add("rename_project")
async def rename_project(main: MainScreen) -> Dialog:
    session, old = main.state.session, _name(main)

    def rename(values: Values) -> str:
        return projects.edit(session, old, values["name"])["project"]["name"]

    advice = f"{old}\nAgents that were started with its old name must be started again."
    return Form(
        main.backend, "Rename project", advice, [Field("name", old)], rename, partial(main.follow_rename, old), "rename"
    )


@FLOWS.add("use_project")
async def use_project(main: MainScreen) -> None:
    session, name = main.state.session, _name(main)

    def used(_: object) -> None:
        _make_current(main, name)
        main.notify(f"{name} is now the project for folders that have no .tam.toml")

    main.backend.write(lambda: projects.use(session, name), used)


@FLOWS.add("review_project")
async def review_project(main: MainScreen) -> None:
    session, name = main.state.session, _name(main)

    def save(values: Values) -> str:
        projects.review(session, name, "on" if values["review"] == "on" else "off")
        return f"Review of every task is {values['review']} in {name}"

    def ask(reply: projects.ProjectReview) -> None:
        fields = [Field("review", "on" if reply["review"] else "off", choices=("off", "on"))]
        advice = f"{name}\nWith review on, agents submit every result for a leader to accept."
        main.app.push_screen(Form(main.backend, "Project review", advice, fields, save, main.notify))

    main.backend.write(lambda: projects.review(session, name), ask)
    await main.backend.settled()


@FLOWS.add("delete_project")
async def delete_project(main: MainScreen) -> Dialog:
    session, name = main.state.session, _name(main)

    def deleted(_: object) -> None:
        main.notify(f"Deleted the project {name}")
        main.app.call_later(main.show_project, session.settings._replace(project=None, marker_project=None))

    advice = f"{name}\nOnly a project with no tasks can be deleted."
    return Form(main.backend, "Delete project", advice, [], lambda _: projects.delete(session, name), deleted, "delete")
