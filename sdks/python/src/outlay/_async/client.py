"""What all clients share: a credential, deadlines, retries, pages and streams."""

import copy
import os
from asyncio import sleep
from collections.abc import AsyncGenerator
from contextlib import aclosing
from time import monotonic
from typing import Any, ClassVar

import grpc
from typing_extensions import Self

from outlay import v1
from outlay._async.channel import AsyncChannel
from outlay._endpoint import Endpoint
from outlay._enums import State
from outlay._errors import Unavailable, from_status
from outlay._retry import altered, is_repeatable, pause_after, resumed
from outlay._route import Route
from outlay._routes import ROUTES
from outlay._spend import Spend
from outlay._tracing import Metadata, trace_metadata


class AsyncClient:
    _VARIABLE: ClassVar[str] = "OUTLAY_TOKEN"

    def __init__(
        self,
        credential: str | None = None,
        *,
        url: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        timeout: float | None = None,
        retries: int | None = None,
        via: "AsyncClient | None" = None,
    ) -> None:
        """`timeout` bounds a call and its retries. `via` lends its connection and settings."""
        # With `via`, a tenant's missing token must not turn into the process's own.
        if credential is None and via is None:
            credential = os.environ.get(self._VARIABLE)
        credential = (credential or "").strip()
        if not credential:
            hint = "" if via else f", or set {self._VARIABLE}"
            raise ValueError(f"Pass a credential{hint}.")
        if not (credential.isascii() and credential.isprintable()):
            raise ValueError("The credential has characters that no key or token has.")
        if via and (url or ca_file):
            raise ValueError("With `via`, the URL and CA are the other client's.")
        self._metadata: Metadata = (("authorization", f"Bearer {credential}"),)
        self._channel: AsyncChannel = (
            via._channel if via else AsyncChannel(Endpoint.find(url, ca_file))
        )
        self._owns_channel = via is None
        # Longer than the server's own 10 s, so that its answer is the one that is heard.
        self._timeout: float = via._timeout if via else 15.0
        self._retries: int = via._retries if via else 4
        self._configure(timeout, retries)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._channel.endpoint.url}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes the connection, unless it is borrowed from another client."""
        if self._owns_channel:
            await self._channel.close()

    def with_options(self, *, timeout: float | None = None, retries: int | None = None) -> Self:
        """The same caller on the same connection, with another deadline or number of retries."""
        other = copy.copy(self)
        other._owns_channel = False
        other._configure(timeout, retries)
        return other

    async def get(self, spend_id: str) -> Spend:
        return Spend(await self._call(v1.GetSpendRequest(id=spend_id)))

    async def spends(
        self, *, state: State | None = None, agent: str = "", payee: str = "", page_size: int = 0
    ) -> AsyncGenerator[Spend, None]:
        """Yields the spends that the caller may see, the most recently changed first."""
        request = v1.ListSpendsRequest(agent=agent, payee=payee, page_size=page_size)
        if state is not None:
            request.state = v1.Spend.State.Value(State(state).name)
        async for spend in self._each(request):
            yield Spend(spend)

    async def wait(self, spend_id: str, timeout: float | None = None) -> Spend:
        """Returns the spend once it is no longer pending, or as it is after `timeout` seconds."""
        deadline = None if timeout is None else monotonic() + timeout
        try:
            async with aclosing(self._stream(v1.WatchSpendRequest(id=spend_id), deadline)) as steps:
                async for spend in steps:
                    if spend.state != v1.Spend.PENDING:
                        return Spend(spend)
        except Unavailable as error:
            timed_out = error.code in (grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)
            if deadline is None or not timed_out:
                raise
        return await self.get(spend_id)

    def _configure(self, timeout: float | None, retries: int | None) -> None:
        self._timeout = self._timeout if timeout is None else timeout
        self._retries = self._retries if retries is None else retries

    async def _call(self, request: Any) -> Any:
        route = _route(request, streams=False)
        method = self._channel.method(route)
        metadata = self._metadata + trace_metadata()
        deadline = monotonic() + self._timeout
        failures = 0
        while True:
            try:
                return await method(request, timeout=deadline - monotonic(), metadata=metadata)
            except grpc.RpcError as status:
                error = from_status(status)
            pause = pause_after(error, failures, deadline)
            if pause is None or failures >= self._retries or not is_repeatable(route, request):
                raise error
            failures += 1
            await sleep(pause)

    async def _each(self, request: Any) -> AsyncGenerator[Any, None]:
        items = _route(request, streams=False).page_items
        if items is None:
            raise TypeError(f"{type(request).__name__} does not ask for a paged list.")
        while True:
            page = await self._call(request)
            for item in getattr(page, items):
                yield item
            if not page.next_page_token:
                return
            request = altered(request, "page_token", page.next_page_token)

    async def _stream(
        self, request: Any, deadline: float | None = None
    ) -> AsyncGenerator[Any, None]:
        method = self._channel.method(_route(request, streams=True))
        metadata = self._metadata + trace_metadata()
        last, failures, patience = None, 0, 0.0
        while True:
            timeout = None if deadline is None else deadline - monotonic()
            call = method(request, timeout=timeout, metadata=metadata)
            try:
                async for last in call:
                    failures = 0
                    yield last
                return
            except grpc.RpcError as status:
                error = from_status(status)
            finally:
                call.cancel()
            # A stream outlives restarts of the server, so its retries are bounded by time alone.
            if failures == 0:
                patience = monotonic() + self._timeout
            pause = pause_after(error, failures, min(patience, deadline or patience))
            request = resumed(request, last)
            if pause is None or request is None or self._retries == 0:
                raise error
            failures += 1
            await sleep(pause)


def _route(request: Any, *, streams: bool) -> Route:
    route = ROUTES.get(type(request))
    if route is None:
        raise TypeError(f"No method takes a {type(request).__name__}.")
    if route.streams != streams:
        raise TypeError(f"Use `{'stream' if route.streams else 'call'}` for {route.path}.")
    return route
