"""Making, listing and revoking the tokens of `tam serve`."""

from typing import Annotated, TypedDict

from peewee import SQL

from tam.engine.guards import check_attended, check_leader
from tam.errors import Conflict, NotFound
from tam.service.access import Holder, TokenRole, digest_of, new_token, select_holders
from tam.service.core.operation import operation
from tam.service.core.parameter import Arg
from tam.service.core.projects import live_project
from tam.service.core.session import Session
from tam.store import Tx
from tam.store.models.tokens import Token
from tam.store.statement import Dialect, Param, Query, Select, delete, insert, statement
from tam.text import checked_agent, checked_name
from tam.times import iso_at

Name = Annotated[str, Arg("Whose it is: the name under which they act", checked_agent, positional=True)]


class TokenReply(TypedDict):
    name: str
    role: TokenRole
    only: str | None
    created: str
    created_by: str


class NewToken(TokenReply):
    token: str


class Tokens(TypedDict):
    tokens: list[TokenReply]


@statement
def _listed(dialect: Dialect, named: bool) -> Query:
    query = select_holders(dialect).select_extend(Token.created, Token.created_by).order_by(Token.name)
    return query.where(Token.name == Param("name")) if named else query


@statement
def _this_transaction(dialect: Dialect) -> Query:
    return Select(columns=[SQL("pg_current_xact_id()::xid::text" if dialect.name == "postgres" else "NULL")])


def _tokens(tx: Tx, name: str | None = None) -> list[TokenReply]:
    found = ((Holder(*columns), at, by) for *columns, at, by in tx.rows(_listed(name is not None), name=name))
    return [
        TokenReply(name=holder.name, role=holder.role, only=holder.project, created=iso_at(at), created_by=by)
        for holder, at, by in found
    ]


def _require_leader(session: Session) -> None:
    check_leader(session.caller, "token")
    check_attended(session.caller, "token")


@operation("token.list", effect="read", examples=("tam token",))
def list_tokens(session: Session) -> Tokens:
    """List the tokens that `tam serve` accepts."""
    _require_leader(session)
    return {"tokens": session.read(_tokens)}


@operation(
    "token.add", effect="write", examples=("tam token add ada --as worker --only web", "tam token add sam --as human")
)
def add(
    session: Session,
    name: Name,
    as_role: Annotated[TokenRole, Arg("What it may do", option="--as", metavar="ROLE")],
    # A blank name is refused: taken as absent, it would open every project.
    only: Annotated[str | None, Arg("The one project it may see; else all", checked_name, metavar="PROJECT")] = None,
) -> NewToken:
    """Make a token for a person or an agent. It is shown once, and only its hash is kept."""
    _require_leader(session)
    token = new_token()

    def work(tx: Tx) -> TokenReply:
        if _tokens(tx, name):
            raise Conflict(f"'{name}' has a token already; `tam token revoke` it first", name=name)
        if only and only == session.settings.project:
            session.project(tx)  # this may be a fresh clone's first write
        row = {
            "name": name,
            "digest": digest_of(token),
            "role": as_role,
            "project_id": live_project(tx, only).id if only else None,
            "created": int(tx.now),
            "created_by": session.caller.account,
            "made_in": tx.value(_this_transaction()),
        }
        tx.run(delete(Token, ("name",)), name=name)  # a dead one, from a dump
        tx.run(insert(Token, tuple(row)), **row)
        return _tokens(tx, name)[0]

    return {"token": token, **session.write(work, exclusive=True)}


@operation("token.revoke", effect="destroy", examples=("tam token revoke ada",))
def revoke(session: Session, name: Name) -> TokenReply:
    """Revoke a token. It stops at once, on open connections too."""
    _require_leader(session)

    def work(tx: Tx) -> TokenReply:
        if not (found := _tokens(tx, name)):
            raise NotFound(f"'{name}' has no token", name=name)
        tx.run(delete(Token, ("name",)), name=name)
        return found[0]

    return session.write(work, exclusive=True)
