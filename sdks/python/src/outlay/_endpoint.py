"""Where the server is, and how it is trusted."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import grpc

_URL_DEFAULT = "http://127.0.0.1:7420"

CHANNEL_OPTIONS = (
    # gRPC's own back-off grows to two minutes, in which every spend would fail.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 2_000),
    # Finds a dead connection under a quiet stream. Some proxies punish more frequent pings.
    ("grpc.keepalive_time_ms", 300_000),
    ("grpc.max_receive_message_length", 16 << 20),
)


@dataclass(frozen=True)
class Endpoint:
    url: str
    target: str
    tls: grpc.ChannelCredentials | None

    @classmethod
    def find(cls, url: str | None, ca_file: str | os.PathLike[str] | None) -> "Endpoint":
        parts = urlsplit(url or os.environ.get("OUTLAY_URL") or _URL_DEFAULT)
        has_extras = "@" in parts.netloc or parts.path.strip("/") or parts.query
        if parts.scheme not in ("http", "https") or not parts.hostname or has_extras:
            raise ValueError("Outlay's URL must be http(s)://HOST[:PORT], with nothing more.")
        tls = None
        if parts.scheme == "https":
            ca_file = ca_file or os.environ.get("OUTLAY_CA_FILE")
            tls = grpc.ssl_channel_credentials(Path(ca_file).read_bytes() if ca_file else None)
        elif ca_file:
            raise ValueError("A CA file was given, but Outlay's URL is not https.")
        host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
        port = parts.port or (80 if tls is None else 443)
        return cls(f"{parts.scheme}://{parts.netloc}", f"dns:///{host}:{port}", tls)
