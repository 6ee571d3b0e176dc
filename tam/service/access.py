"""What a token stands for: a name, a role and the projects in reach."""

import hashlib
import re
import secrets
import threading
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from peewee import JOIN, Column

from tam.engine.caller import Caller
from tam.errors import Forbidden, NotFound
from tam.service.core.session import Session
from tam.settings import Settings
from tam.store import Store, Tx
from tam.store.base import T
from tam.store.models import Project
from tam.store.models.tokens import Token
from tam.store.statement import Dialect, Param, Query, Select, delete_all, insert, statement

TokenRole = Literal["viewer", "worker", "leader", "human"]
# A path may hold spaces, so it is taken to run to its closing quote, or else to the end of its clause.
_PATH = re.compile(
    r"""(?<=(['"]))(?:[A-Z]:)?[/\\].*(?=\1)|(?<![^\s(])(?:[A-Z]:)?[/\\]\S.*?(?=[:;] |\)?$)""", re.MULTILINE
)


class Holder(NamedTuple):
    """Whoever holds a token."""

    name: str
    role: TokenRole
    project_id: int | None = None  # the only project in reach
    project: str | None = None
    digest: str | None = None  # None for the server's owner, whose token is not stored

    def as_agent(self) -> Caller:
        """The caller of a tool, which is never a human."""
        role: Literal["worker", "leader"] = "worker" if self.role == "worker" else "leader"
        return Caller(self.name, role, self.name, only_project=self.project_id, read_only=self.role == "viewer")

    def at_dashboard(self) -> Caller:
        caller = self.as_agent()
        return caller._replace(agent=None) if self.role in ("human", "viewer") else caller

    def settings_from(self, server: Settings, project: str | None = None) -> Settings:
        """The server's settings, less whatever says who is calling or lets a call create a project."""
        settings = server._replace(
            agent=None, role=None, attempt=None, attempt_task=None, marker=None, marker_project=None
        )
        chosen = project or self.project
        return settings.with_project(chosen) if chosen else settings


def new_token() -> str:
    return "tam_" + secrets.token_urlsafe(32)


def digest_of(token: str) -> str:
    """A token is 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def without_paths(message: str) -> str:
    """An error's words for the holder of a token, who is not told where the host keeps its files."""
    return _PATH.sub("a folder on the server", message)


def select_holders(dialect: Dialect) -> Select:
    """The live tokens.

    A row that came back from pg_dump is none, since it may have been revoked after the dump. PostgreSQL gives it
    away: its `xmin`, the transaction that wrote it, is no longer the one that made the token.
    """
    query = Token.select(Token.name, Token.role, Token.project_id, Project.name, Token.digest)
    query = query.join(Project, JOIN.LEFT_OUTER, on=Project.id == Token.project_id)
    writer = Column(Token, "xmin").cast("text")
    return query.where(Token.made_in == writer) if dialect.name == "postgres" else query


@statement
def _with_digest(dialect: Dialect) -> Query:
    return select_holders(dialect).where(Token.digest == Param("digest"))


@statement
def _name_of_project(_: Dialect) -> Query:
    return Project.select(Project.name).where(Project.id == Param("id"), Project.is_deleted == 0)


def find_holder(session: Session, digest: str) -> Holder | None:
    rows = session.read(lambda tx: tx.rows(_with_digest(), digest=digest))
    return Holder._make(rows[0]) if rows else None


def project_named_by(session: Session, project_id: int) -> str:
    """The name of a project in the caller's reach."""
    name: str | None = session.read(lambda tx: tx.value(_name_of_project(), id=project_id))
    if name is None or not session.sees(project_id):
        raise NotFound(f"project {project_id} not found")
    return name


class StoredToken(NamedTuple):
    """A token's row, and when its project was made: after a restore, the same id may be another project's."""

    row: dict[str, object]
    project_created: str | None


_COLUMNS = tuple(field.name for field in Token._meta.sorted_fields)


@statement
def _stored(_: Dialect) -> Query:
    query = Token.select(*Token._meta.sorted_fields, Project.created)
    return query.join(Project, JOIN.LEFT_OUTER, on=Project.id == Token.project_id)


@statement
def _projects_created(_: Dialect) -> Query:
    return Project.select(Project.id, Project.created)


def stored_tokens(tx: Tx) -> list[StoredToken]:
    return [StoredToken(dict(zip(_COLUMNS, row, strict=True)), created) for *row, created in tx.rows(_stored())]


def replace_tokens(tx: Tx, tokens: Iterable[StoredToken]) -> None:
    """Make these the board's only tokens, less those for a project that it does not have."""
    projects = {(None, None), *map(tuple, tx.rows(_projects_created()))}
    tx.run(delete_all(Token))
    kept = [row for row, created in tokens if (row["project_id"], created) in projects]
    tx.run_many(insert(Token, _COLUMNS), kept)


class TokenSession(Session):
    """A session that checks its token in every transaction, so that revoking it also stops a call under way."""

    def __init__(
        self, holder: Holder, settings: Settings, store: Store, cancelled: threading.Event | None = None
    ) -> None:
        super().__init__(settings, holder.as_agent(), store, over_mcp=cancelled is not None, cancelled=cancelled)
        self._digest = holder.digest

    def read(self, work: Callable[[Tx], T]) -> T:
        return super().read(lambda tx: work(self._admitted(tx)))

    def write(self, work: Callable[[Tx], T], *, exclusive: bool = False) -> T:
        return super().write(lambda tx: work(self._admitted(tx)), exclusive=exclusive)

    def _admitted(self, tx: Tx) -> Tx:
        if self._digest and not tx.rows(_with_digest(), digest=self._digest):
            raise Forbidden("this token was revoked")
        return tx
