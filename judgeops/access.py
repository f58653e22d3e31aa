"""Roles and permissions. Each operation checks them, so the CLI, API and pages all agree."""

from dataclasses import dataclass
from typing import Literal, get_args

from judgeops.errors import ForbiddenError

Role = Literal["rater", "developer", "lead"]
ROLES: tuple[Role, ...] = get_args(Role)


@dataclass(frozen=True, slots=True)
class Actor:
    """A signed-in person or token. Each role may do all that the roles before it may.

    With `asks_first`, an operation that would spend a try of a holdout is refused with its cost.
    """

    name: str
    role: Role
    asks_first: bool = False

    def has(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def require(self, role: Role, action: str) -> None:
        """Refuse unless the actor has `role`. `action` completes "Only a lead can ..."."""
        if not self.has(role):
            who = "a lead" if role == "lead" else f"a {role} or a lead"
            raise ForbiddenError(f"Only {who} can {action}. You are signed in as a {self.role}.")


OPERATOR = Actor("operator", "lead")
"""Anyone with direct access to the database: the CLI, Python and the scheduler."""
