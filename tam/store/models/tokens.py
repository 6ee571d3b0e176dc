"""The tokens that let people and agents in through `tam serve`."""

from peewee import TextField

from tam.store.models.base import Reference, Seconds, Table, index


class Token(Table):
    """A live token. Only its hash is stored, and revoking it deletes the row."""

    exported = False

    name = TextField(primary_key=True)
    digest = TextField()
    role = TextField()
    project_id = Reference("project", null=True)  # the only project that it may see; null for all
    created = Seconds()
    created_by = TextField()
    made_in = TextField(null=True)  # on PostgreSQL, the id of the transaction that made it

    class Meta:
        table_name = "access_token"


index("token_by_digest", Token.digest, unique=True)
