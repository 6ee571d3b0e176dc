"""Projects."""

from tam.cli.terminal import Lines, Span
from tam.cli.views import Reply
from tam.cli.views.parts import hint, moment
from tam.errors import MissingProject
from tam.service import Data

_DONE = {"project.add": "Added", "project.use": "Using", "project.del": "Deleted"}


def init(reply: Reply) -> Lines:
    data = reply.data
    yield ["Created project " if data["created"] else "Using project ", _name(data), f", named in {data['path']}"]
    yield from _override(reply)
    if data["created"]:
        yield hint("Next:", 'tam task add "TITLE"')


def confirmation(reply: Reply) -> Lines:
    if reply.command == "project.edit":
        yield [f"Renamed project {reply.arguments['name']} to ", _name(reply.data)]
    else:
        yield [f"{'Restored' if reply.data.get('restored') else _DONE[reply.command]} project ", _name(reply.data)]
    yield from _override(reply)


def current(reply: Reply) -> Lines:
    settings = reply.session.settings
    if reply.data["project"]:
        yield [_name(reply.data)]
    elif settings.project and settings.sources["project"] == ".tam.toml":
        yield [Span(settings.project, "bold")]  # a fresh clone: the first write makes it
    elif settings.project:
        raise MissingProject(
            f"{settings.sources['project']} names the project '{settings.project}', which is not found"
        )
    else:
        raise MissingProject("No current project set; run `tam init` in your repository, or `tam project use NAME`")


def review(reply: Reply) -> Lines:
    yield [f"Review is {'on' if reply.data['review'] else 'off'} for project ", _name(reply.data)]


def listing(reply: Reply) -> Lines:
    from tam.cli.columns import Column, table

    in_force = (reply.session.settings.project or "").strip()
    rows = [
        (
            str(each["id"]),
            each["name"],
            moment(each["created"]),
            Span("current" * (each["name"].strip() == in_force), "green"),
        )
        for each in reply.data
    ]
    columns = (Column("ID", right=True), Column("NAME"), Column("CREATED"), Column())
    yield from table(columns, rows) if rows else [["No projects found. ", *hint("In a repository, run", "tam init")]]


def _name(data: Data) -> Span:
    return Span(data["project"]["name"], "bold")


def _override(reply: Reply) -> Lines:
    if source := reply.data.get("overridden_by"):
        settings = reply.session.settings
        where = settings.marker if source == ".tam.toml" else source
        yield [Span(f"But {where} overrides it here, with the project {settings.project}.", "yellow")]
