"""Reading, making and changing the row of a project."""

from typing import Literal, NamedTuple, TypedDict

from peewee import fn

from tam.errors import NotFound
from tam.store import Tx
from tam.store.models import FormerName, Project
from tam.store.statement import Columns, Dialect, Param, Query, Select, insert, statement, update_by_id
from tam.times import iso, stamp


class ProjectReply(TypedDict):
    id: int
    name: str
    created: str
    updated: str


class ProjectRow(NamedTuple):
    id: int
    name: str
    created: str
    updated: str
    is_deleted: int
    review: int

    def as_data(self) -> ProjectReply:
        return {"id": self.id, "name": self.name, "created": iso(self.created), "updated": iso(self.updated)}


def _select() -> Select:
    return Project.select(Columns(Project, ProjectRow._fields))


@statement
def _live(_: Dialect) -> Query:
    return _select().where(Project.is_deleted == 0).order_by(Project.id)


@statement
def _named(_: Dialect, exactly: bool) -> Query:
    if exactly:
        return _select().where(Project.name == Param("name"), Project.is_deleted == 0)
    # Early Rust versions kept the spaces around a name.
    query = _select().where(fn.TRIM(Project.name) == fn.TRIM(Param("name")))
    return query.order_by(Project.is_deleted, (Project.name == Param("name")).desc(), Project.id)


@statement
def _renamed_to(_: Dialect) -> Query:
    query = Project.select(Project.name).join(FormerName, on=FormerName.project_id == Project.id)
    return query.where(FormerName.name == Param("name"), Project.is_deleted == 0)


def live_projects(tx: Tx) -> list[ProjectRow]:
    return [ProjectRow._make(row) for row in tx.rows(_live())]


def find_project(tx: Tx, name: str) -> ProjectRow | None:
    """The project of this name, deleted or not."""
    rows = tx.rows(_named(True), name=name) or tx.rows(_named(False), name=name)
    return ProjectRow._make(rows[0]) if rows else None


def live_project(tx: Tx, name: str) -> ProjectRow:
    project = find_project(tx, name)
    if project is None or project.is_deleted:
        raise NotFound(f"project '{name}' not found", project=name)
    return project


def renamed_to(tx: Tx, former_name: str) -> str | None:
    name: str | None = tx.value(_renamed_to(), name=former_name.strip())
    return name


def ensure_project(tx: Tx, name: str) -> tuple[ProjectRow, Literal["found", "restored", "created"]]:
    """Find the project, restore it or make it, and say which."""
    if project := find_project(tx, name):
        if project.is_deleted:
            return save_project(tx, project._replace(is_deleted=0)), "restored"
        return project, "found"
    moment = stamp(tx.now)
    tx.run(insert(Project, ("name", "created", "updated")), name=name, created=moment, updated=moment)
    return live_project(tx, name), "created"


def save_project(tx: Tx, project: ProjectRow) -> ProjectRow:
    project = project._replace(updated=stamp(tx.now))
    tx.run(update_by_id(Project, ("name", "updated", "is_deleted", "review")), **project._asdict())
    return project
