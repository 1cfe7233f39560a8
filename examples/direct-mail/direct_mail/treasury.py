"""Every call to Outlay. The app holds the operator key, and acts for people with minted tokens."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from outlay import (
    AdminClient,
    AgentClient,
    ExecutorClient,
    Money,
    Payment,
    Spend,
    Usage,
    v1,
)

TOOL = "send_mail"
CREDITS_PER_PIECE = 2
TRIAL = Money(40, "credits")
TOP_UP = Money(100, "credits")

PLAN = f"""
units: [credits]
caps:
  - {{ scope: workspace, per: month, tools: [{TOOL}], quantity: 30 pieces }}
"""

POLICY = f"""
units: [credits]
tools_without_payee: [{TOOL}]
review:
  - {{ tools: [{TOOL}], always: true }}
"""

Recipients = list[dict[str, str]]


@dataclass(frozen=True)
class User:
    id: str
    email: str
    is_owner: bool
    company_id: str
    workspace_id: str

    @property
    def assistant(self) -> str:
        return f"assistant-{self.id}"


class Treasury:
    def __init__(self, operator: AdminClient) -> None:
        self._operator = operator
        operator.call(v1.ApplyPlanRequest(name="starter", source=PLAN))

    def open_workspace(self, company_id: str, name: str) -> str:
        operator = self._operator
        id = operator.call(v1.UpsertWorkspaceRequest(external_id=company_id, name=name)).id
        operator.call(v1.AssignPlanRequest(workspace_id=id, plan="starter"))
        operator.call(v1.UpsertExecutorRequest(workspace_id=id, name="printer", tools=[TOOL]))
        operator.credit(id, TRIAL, key="trial")
        return id

    def mirror(self, user: User) -> None:
        member = v1.UpsertMemberRequest(
            workspace_id=user.workspace_id,
            external_id=user.id,
            email=user.email,
            role=v1.Role.OWNER if user.is_owner else v1.Role.MEMBER,
        )
        assistant = v1.UpsertAgentRequest(
            workspace_id=user.workspace_id,
            external_id=user.assistant,
            sponsor_external_id=user.id,
            tools=[TOOL],
        )
        self._operator.call(member)
        self._operator.call(assistant)
        if user.is_owner:
            self._member(user).apply_policy(POLICY)

    def top_up(self, user: User, invoice: str) -> None:
        self._operator.credit(user.workspace_id, TOP_UP, key=f"invoice-{invoice}")

    def usage(self, user: User) -> list[Usage]:
        return self._member(user).usage()

    def recent_mailings(self, user: User) -> list[Spend]:
        return list(islice(self._member(user).spends(page_size=20), 20))

    def mailing(self, user: User, spend_id: str) -> Spend:
        return self._member(user).get(spend_id)

    def propose(
        self, user: User, key: str, audience_id: str, message: str, recipients: Recipients
    ) -> Spend:
        """The price and the preview come from the app, never from the assistant."""
        token = self._mint(user, agent_external_id=user.assistant)
        return AgentClient(token, via=self._operator).request(
            key=key,
            tool=TOOL,
            amount=Money(CREDITS_PER_PIECE * len(recipients), "credits"),
            quantities={"pieces": len(recipients)},
            arguments={"audience": audience_id, "message": message},
            preview=recipients,
        )

    def approve(self, user: User, spend_id: str, digest: str, recipients: Recipients) -> Spend:
        return self._member(user).approve(spend_id, digest=digest, preview=recipients)

    def decline(self, user: User, spend_id: str) -> None:
        self._member(user).decline(spend_id)

    def send(
        self, user: User, spend_id: str, recipients: Recipients, rail: Callable[[Payment], None]
    ) -> None:
        printer = ExecutorClient(self._mint(user, executor="printer"), via=self._operator)
        with printer.paying(spend_id, preview=recipients) as payment:
            rail(payment)

    def _member(self, user: User) -> AdminClient:
        return AdminClient(self._mint(user, member_external_id=user.id), via=self._operator)

    def _mint(self, user: User, **whom: str) -> str:
        return self._operator.mint_token(user.workspace_id, lifetime_seconds=60, **whom)
