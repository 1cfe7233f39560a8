"""The client of a member or of the operator."""

from datetime import datetime
from typing import Any

from typing_extensions import Self

from outlay import v1
from outlay._async.calls import AsyncCalls
from outlay._money import Exact, Money, decimal_text
from outlay._request import json_text
from outlay._spend import Spend
from outlay._usage import Usage


class AsyncAdminClient(AsyncCalls):
    """Acts with a member's token or the operator key; by default, OUTLAY_TOKEN.

    `call`, `each` and `stream` reach every method, by the type of its request.
    """

    def in_workspace(self, workspace_id: str) -> Self:
        """Names the workspace, for a token from an outside issuer that does not."""
        other = self.with_options()
        other._metadata = (self._metadata[0], ("outlay-workspace", workspace_id))
        return other

    async def approve(
        self, spend_id: str, *, digest: str, preview: Any = None, note: str = ""
    ) -> Spend:
        """Approves the card whose `digest` the person was shown."""
        request = v1.ApproveSpendRequest(
            id=spend_id, card_digest=digest, preview=json_text(preview), note=note
        )
        return Spend(await self.call(request))

    async def decline(self, spend_id: str, note: str = "") -> Spend:
        return Spend(await self.call(v1.DeclineSpendRequest(id=spend_id, note=note)))

    async def cancel(self, spend_id: str) -> Spend:
        return Spend(await self.call(v1.CancelSpendRequest(id=spend_id)))

    async def reconcile(
        self, spend_id: str, *, paid: bool, amount: Exact | None = None, note: str = ""
    ) -> Spend:
        """Records what became of a payment whose outcome is unknown."""
        request = v1.ReconcileSpendRequest(
            id=spend_id, paid=paid, amount=decimal_text(amount), note=note
        )
        return Spend(await self.call(request))

    async def apply_policy(
        self, source: str, *, base_version: int | None = None
    ) -> v1.PolicyVersion:
        return await self.call(v1.ApplyPolicyRequest(source=source, base_version=base_version))

    async def usage(self, agent: str = "") -> list[Usage]:
        request = v1.ListUsageRequest(agent=agent)
        return [Usage.from_proto(usage) async for usage in self.each(request)]

    async def add_payee(self, name: str, *destinations: str) -> v1.Payee:
        return await self.call(v1.AddPayeeRequest(name=name, destinations=destinations))

    async def create_agent(
        self, name: str, *tools: str, sponsor: str = "", team: str = "", self_settle: bool = False
    ) -> v1.AgentKey:
        request = v1.CreateAgentRequest(
            name=name, tools=tools, sponsor=sponsor, team=team, self_settle=self_settle
        )
        return await self.call(request)

    async def block_agent(self, name: str) -> v1.Agent:
        return await self.call(v1.BlockAgentRequest(name=name))

    async def create_executor(self, name: str, *tools: str) -> v1.ExecutorKey:
        return await self.call(v1.CreateExecutorRequest(name=name, tools=tools))

    async def mint_token(
        self,
        workspace_id: str,
        *,
        email: str = "",
        agent: str = "",
        executor: str = "",
        member_external_id: str = "",
        agent_external_id: str = "",
        lifetime_seconds: int = 0,
    ) -> str:
        """As the operator, makes a short-lived token for one member, agent or executor."""
        request = v1.MintTokenRequest(
            workspace_id=workspace_id,
            email=email,
            agent=agent,
            executor=executor,
            member_external_id=member_external_id,
            agent_external_id=agent_external_id,
            lifetime_seconds=lifetime_seconds,
        )
        return (await self.call(request)).token

    async def credit(
        self, workspace_id: str, amount: Money, *, key: str, expire_time: datetime | None = None
    ) -> v1.Credit:
        """As the operator, adds to a prepaid balance, once for each key."""
        credit = v1.Credit(idempotency_key=key, amount=amount.to_proto())
        if expire_time is not None:
            if expire_time.utcoffset() is None:
                raise ValueError("`expire_time` needs a time zone.")
            credit.expire_time.FromDatetime(expire_time)
        return await self.call(v1.CreditBalanceRequest(workspace_id=workspace_id, credit=credit))
