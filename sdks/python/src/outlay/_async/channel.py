"""One connection, which many clients may share."""

import threading
from typing import Any

import grpc

from outlay._endpoint import CHANNEL_OPTIONS, Endpoint
from outlay._route import Route


class AsyncChannel:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._lock = threading.Lock()
        self._channel: grpc.aio.Channel | None = None
        self._methods: dict[str, Any] = {}
        self._closed = False

    def method(self, route: Route) -> Any:
        return self._methods.get(route.path) or self._bind(route)

    async def close(self) -> None:
        with self._lock:
            self._closed = True
            self._methods.clear()
        if self._channel is not None:
            await self._channel.close()

    def _bind(self, route: Route) -> Any:
        with self._lock:
            if self._closed:
                raise RuntimeError("This client is closed.")
            # Opened at first use, so that a client may be made before a fork or an event loop.
            channel = self._channel = self._channel or self._open()
            bind: Any = channel.unary_stream if route.streams else channel.unary_unary
            method = bind(route.path, _serialize, route.response.FromString)
            self._methods[route.path] = method
            return method

    def _open(self) -> grpc.aio.Channel:
        target, tls = self.endpoint.target, self.endpoint.tls
        if tls is None:
            return grpc.aio.insecure_channel(target, CHANNEL_OPTIONS)
        return grpc.aio.secure_channel(target, tls, CHANNEL_OPTIONS)


def _serialize(message: Any) -> Any:
    return message.SerializeToString()
