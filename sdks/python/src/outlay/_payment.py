"""What the code that pays is given, and how it says what happened."""

from collections.abc import Mapping

from outlay import v1
from outlay._errors import CallError
from outlay._money import Exact, decimal_text, quantity_messages
from outlay._spend import Spend

# A note holds 2,000 bytes, and a rail's long error text must not keep a hold from being released.
_NOTE_CHARACTERS_MAX = 500


class Payment:
    """The right to pay `spend`, once. The outcome is sent when the block or function ends."""

    def __init__(self, spend: Spend, attempt_id: str = "") -> None:
        #: The stored action. After the block, the spend as it was settled or failed.
        self.spend = spend
        self.attempt_id = attempt_id
        #: After the block, why Outlay did not record the outcome. The spend then stays counted.
        self.report_error: CallError | None = None
        self._report: v1.SettleSpendRequest | v1.FailSpendRequest | None = None

    def paid(
        self, amount: Exact | None = None, *, quantities: Mapping[str, Exact] | None = None
    ) -> None:
        """Says what was really paid and delivered; by default, all that was asked for."""
        self._report = v1.SettleSpendRequest(
            id=self.spend.id,
            attempt_id=self.attempt_id,
            amount=decimal_text(amount),
            quantities=quantity_messages(quantities),
        )

    def not_paid(self, note: str = "") -> None:
        """Says that no money moved, for certain. Nothing else releases the hold."""
        self._report = v1.FailSpendRequest(
            id=self.spend.id, attempt_id=self.attempt_id, note=note[:_NOTE_CHARACTERS_MAX]
        )
