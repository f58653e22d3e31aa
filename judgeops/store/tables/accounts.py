"""People, and the secrets with which they sign in."""

from datetime import datetime

from sqlmodel import Field, SQLModel

from judgeops.model.identity import now


class PersonRow(SQLModel, table=True):
    """`key` is the folded name, so that two people cannot differ only in case or spacing."""

    __tablename__ = "people"

    key: str = Field(primary_key=True)
    name: str
    role: str
    disabled: bool = False
    created: datetime = Field(default_factory=now)


class CredentialRow(SQLModel, table=True):
    """An invitation, a session or an API token, known only by its hash.

    Using up or revoking one deletes it. `expires` counts seconds from 1970.
    """

    __tablename__ = "credentials"

    hash: str = Field(primary_key=True)
    kind: str
    person: str = Field(foreign_key="people.key", index=True)
    label: str = ""
    created: datetime = Field(default_factory=now)
    expires: float | None = None


class SecretRow(SQLModel, table=True):
    """The generated secret, for servers that share a database and no folder."""

    __tablename__ = "secrets"

    name: str = Field(primary_key=True)
    value: str
