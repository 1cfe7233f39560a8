"""Puts code that pays behind Outlay's decision."""

import functools
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, ParamSpec, TypeVar

from typing_extensions import Unpack

from outlay._async.agent import AsyncAgentClient
from outlay._async.executor import AsyncExecutorClient
from outlay._async.reporting import report
from outlay._enums import Reason, State
from outlay._errors import Refused
from outlay._outcomes import not_payable
from outlay._payment import Payment
from outlay._request import SpendRequest
from outlay._spend import Spend
from outlay._unpaid import IN_PROCESS, Unpaid

P = ParamSpec("P")
R = TypeVar("R")


class AsyncGuard:
    """Runs paying code at most once for each key, and only when Outlay has authorized it."""

    def __init__(
        self,
        agent: AsyncAgentClient,
        executor: AsyncExecutorClient | None = None,
        *,
        wait: float | None = 0,
        unpaid: Unpaid = IN_PROCESS,
        resolve: Callable[[Spend], Awaitable[Any]] | None = None,
    ) -> None:
        """
        wait: seconds to wait for a person before raising `Pending`; None for as long as it takes.
        unpaid: where self-paid spends are remembered between the request and the payment.
        resolve: gives a spend's preview afresh, for the redeem.
        """
        self._agent = agent
        self._executor = executor
        self._wait = wait
        self._unpaid = unpaid
        self._resolve = resolve

    async def ask(self, **request: Unpack[SpendRequest]) -> Spend:
        """Requests the spend now, and leaves paying it to a later call with the same request."""
        spend = await self._agent.request(**request)
        may_be_ours = spend.state is State.PENDING or _is_ours(spend)
        if may_be_ours and not spend.replayed:
            self._unpaid.add(spend.id)
        return spend

    @asynccontextmanager
    async def paying(self, **request: Unpack[SpendRequest]) -> AsyncIterator[Payment]:
        """Enters the block if the spend may be paid now. Otherwise raises a `NotPayable`."""
        spend, preview = await self.ask(**request), request.get("preview")
        if spend.state is State.PENDING and self._wait != 0:
            # The request's preview is no longer fresh after a wait.
            spend, preview = await self._agent.wait(spend.id, self._wait), None
        # Taken whatever the decision was, so that the records of closed cards do not pile up.
        is_unpaid = spend.state is not State.PENDING and self._unpaid.take(spend.id)
        if _is_ours(spend) and is_unpaid:
            payment = Payment(spend)
            try:
                yield payment
            finally:
                await report(self._agent, payment)
        elif spend.state is State.AUTHORIZED and not spend.self_paid and self._executor:
            async with AsyncExitStack() as stack:
                yield await self._redeem(self._executor, spend, preview, stack)
        else:
            raise not_payable(spend)

    def paid(
        self, describe: Callable[P, SpendRequest]
    ) -> Callable[[Callable[[Payment], Awaitable[R]]], Callable[P, Awaitable[R]]]:
        """Decorates a function that pays.

        Callers pass the arguments of `describe`, which turns them into a request. The function
        gets only the `Payment`, so it has nothing to pay but the stored action.
        """

        def decorate(pay: Callable[[Payment], Awaitable[R]]) -> Callable[P, Awaitable[R]]:
            async def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
                async with self.paying(**describe(*args, **kwargs)) as payment:
                    return await pay(payment)

            # Such a function's body would run after its spend was settled, or never.
            is_lazy = inspect.isgeneratorfunction(pay) or inspect.isasyncgenfunction(pay)
            if is_lazy or inspect.iscoroutinefunction(pay) != inspect.iscoroutinefunction(guarded):
                raise TypeError(f"{type(self).__name__} cannot guard this kind of function.")
            functools.update_wrapper(guarded, pay, ("__module__", "__name__", "__doc__"), ())
            signature = inspect.signature(describe).replace(return_annotation=Any)
            vars(guarded).update(__signature__=signature)
            del vars(guarded)["__wrapped__"]
            return guarded

        return decorate

    async def _redeem(
        self, executor: AsyncExecutorClient, spend: Spend, preview: Any, stack: AsyncExitStack
    ) -> Payment:
        if self._resolve and spend.proto.preview:
            preview = await self._resolve(spend)
        try:
            return await stack.enter_async_context(executor.paying(spend.id, preview=preview))
        except Refused as refusal:
            if refusal.reason is not Reason.WRONG_STATE:
                raise
        # Another call redeemed it first, or it was withdrawn meanwhile.
        raise not_payable(await self._agent.get(spend.id))


def _is_ours(spend: Spend) -> bool:
    return spend.state is State.AUTHORIZED and spend.self_paid
