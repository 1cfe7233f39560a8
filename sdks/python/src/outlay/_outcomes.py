"""Why a guard did not run its function."""

from outlay._enums import Reason, State
from outlay._errors import OutlayError
from outlay._spend import Spend
from outlay._usage import Usage


class NotPayable(OutlayError):
    """The function did not run in this call. `spend` is the spend as Outlay has it."""

    _advice = ""

    def __init__(self, spend: Spend) -> None:
        super().__init__(spend)
        self.spend = spend
        self.reason: Reason = spend.reason
        self.cap: Usage | None = spend.cap

    def __str__(self) -> str:
        return f"{self.spend.id} is {self.spend.state}. {self._advice or self.spend.message}"


class Pending(NotPayable):
    """A person must decide at `spend.card.url`. Then call again with the same key."""


class Denied(NotPayable):
    """It was denied or declined, or closed without a payment. Its key is used up."""


class AlreadyPaid(NotPayable):
    """An earlier call with this key paid it."""


class MaybePaid(NotPayable):
    """Another call with this key had the right to pay it, and its outcome is not recorded."""

    _advice = "An earlier call may have paid it. Check with the payee before using a new key."


class LeftToExecutor(NotPayable):
    """It is authorized, but only an executor may pay it and the guard has none."""

    _advice = "An executor serves its tool, and only that executor may pay it."


def not_payable(spend: Spend) -> NotPayable:
    match spend.state:
        case State.PENDING:
            return Pending(spend)
        case State.SETTLED:
            return AlreadyPaid(spend)
        case State.AUTHORIZED if not spend.self_paid:
            return LeftToExecutor(spend)
        case State.AUTHORIZED | State.REDEEMED | State.STATE_UNSPECIFIED:
            return MaybePaid(spend)
        case _:
            return Denied(spend)
