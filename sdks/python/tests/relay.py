"""A gRPC proxy on loopback that records calls, ends TLS and loses answers when told to."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc


class Relay(grpc.GenericRpcHandler):
    def __init__(self, upstream_url, tls=None):
        self.calls = []
        #: By method: how many answers to lose after the server has given them.
        self.lose = Counter()
        #: By method: what to do in place of passing the call on.
        self.instead = {}
        self._upstream = grpc.insecure_channel(upstream_url.removeprefix("http://"))
        self._server = grpc.server(ThreadPoolExecutor(8), handlers=[self])
        if tls:
            self.url = f"https://127.0.0.1:{self._server.add_secure_port('127.0.0.1:0', tls)}"
        else:
            self.url = f"http://127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop(0).wait()
        self._upstream.close()

    def requests(self, method):
        return [request for name, request, _ in self.calls if name == method]

    def last_metadata(self):
        return self.calls[-1][2]

    def service(self, details):
        method = details.method.rpartition("/")[2]

        def pass_on(request, context):
            metadata = dict(context.invocation_metadata())
            self.calls.append((method, request, metadata))
            if method in self.instead:
                return self.instead[method](context)
            try:
                call = self._upstream.unary_unary(details.method)
                answer = call(request, 10, [("authorization", metadata["authorization"])])
            except grpc.RpcError as error:
                context.set_trailing_metadata(error.trailing_metadata())
                context.abort(error.code(), error.details())
            if self.lose[method] > 0:
                self.lose[method] -= 1
                context.abort(grpc.StatusCode.UNAVAILABLE, "The answer was lost.")
            return answer

        return grpc.unary_unary_rpc_method_handler(pass_on)
