"""The client of Outlay, the treasurer between AI agents and money."""

from outlay import _redaction, v1
from outlay._async.admin import AsyncAdminClient
from outlay._async.agent import AsyncAgentClient
from outlay._async.executor import AsyncExecutorClient
from outlay._async.guard import AsyncGuard
from outlay._enums import Reason, State
from outlay._errors import CallError, OutlayError, Refused, Unavailable
from outlay._money import Money
from outlay._outcomes import AlreadyPaid, Denied, LeftToExecutor, MaybePaid, NotPayable, Pending
from outlay._payment import Payment
from outlay._request import SpendRequest
from outlay._spend import Spend
from outlay._sync.admin import AdminClient
from outlay._sync.agent import AgentClient
from outlay._sync.executor import ExecutorClient
from outlay._sync.guard import Guard
from outlay._tracing import trace_context
from outlay._unpaid import Unpaid, UnpaidFolder
from outlay._usage import Usage

_redaction.hide_secrets(v1)

__all__ = [
    "AdminClient",
    "AgentClient",
    "AlreadyPaid",
    "AsyncAdminClient",
    "AsyncAgentClient",
    "AsyncExecutorClient",
    "AsyncGuard",
    "CallError",
    "Denied",
    "ExecutorClient",
    "Guard",
    "LeftToExecutor",
    "MaybePaid",
    "Money",
    "NotPayable",
    "OutlayError",
    "Payment",
    "Pending",
    "Reason",
    "Refused",
    "Spend",
    "SpendRequest",
    "State",
    "Unavailable",
    "Unpaid",
    "UnpaidFolder",
    "Usage",
    "trace_context",
    "v1",
]
