"""Calls that failed, and how gRPC statuses become them."""

from typing import Any

import grpc
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2  # type: ignore[import-untyped, unused-ignore]

from outlay import v1
from outlay._enums import REASONS, Reason
from outlay._usage import Usage

PASSING_REASONS = {Reason.BUSY, Reason.UNAVAILABLE, Reason.PREVIEW_UNAVAILABLE}

# For a status that does not come from Outlay's own code, as from a proxy or the channel.
_REASON_BY_CODE = {
    grpc.StatusCode.UNAVAILABLE: Reason.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED: Reason.UNAVAILABLE,
    grpc.StatusCode.CANCELLED: Reason.UNAVAILABLE,
    grpc.StatusCode.INTERNAL: Reason.INTERNAL,
    grpc.StatusCode.UNKNOWN: Reason.INTERNAL,
    grpc.StatusCode.DATA_LOSS: Reason.INTERNAL,
}


class OutlayError(Exception):
    """The base of this package's exceptions."""


class CallError(OutlayError):
    """A call that gave no answer. `cap` is the cap in the way, if there is one."""

    def __init__(
        self,
        reason: Reason,
        message: str,
        cap: Usage | None = None,
        code: grpc.StatusCode | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message
        self.cap = cap
        self.code = code
        self.retry_after = retry_after

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"


class Refused(CallError):
    """Outlay refused the call. That try did nothing, though an earlier one may have."""


class Unavailable(CallError):
    """The call may or may not have been committed. Repeat it with the same key or attempt id."""


def from_refusal(refusal: v1.Refusal) -> CallError:
    reason = REASONS.get(refusal.reason, Reason.REASON_UNSPECIFIED)
    cap = Usage.from_proto(refusal.cap) if refusal.HasField("cap") else None
    return _kind(reason)(reason, refusal.message, cap)


def from_status(error: grpc.RpcError) -> CallError:
    reason = _REASON_BY_CODE.get(error.code(), Reason.REASON_UNSPECIFIED)
    cap = retry_after = None
    for detail in _details(error):
        if detail.Unpack(info := error_details_pb2.ErrorInfo()) and info.domain == "outlay":
            reason = Reason.__members__.get(info.reason, reason)
        elif detail.Unpack(retry := error_details_pb2.RetryInfo()):
            retry_after = retry.retry_delay.ToTimedelta().total_seconds()
        elif detail.Unpack(usage := v1.Usage()):
            cap = Usage.from_proto(usage)
    message = error.details() or error.code().name
    return _kind(reason)(reason, message, cap, error.code(), retry_after)


def _kind(reason: Reason) -> type[CallError]:
    return Unavailable if reason in PASSING_REASONS or reason is Reason.INTERNAL else Refused


def _details(error: grpc.RpcError) -> list[Any]:
    trailers: Any = error.trailing_metadata() or ()
    for name, value in trailers:
        if name == "grpc-status-details-bin":
            try:
                return list(status_pb2.Status.FromString(value).details)
            except DecodeError:
                break
    return []
