from decimal import Decimal

import pytest

from orders import order
from outlay import Money, Reason, Refused, State


@pytest.mark.parametrize(
    "text", ["4300 JPY", "1.275 KWD", "0.000001 USD", "999999999999.999999 USD"]
)
def test_an_amount_comes_back_the_same(server, text):
    value, currency = text.split()
    policy = f"caps: [{{ scope: agent, per: day, limit: 1000000000000 {currency} }}]"
    amount = Money(Decimal(value), currency)
    spend = server.workspace(policy).agent.request(**{**order(), "amount": amount})
    assert (spend.state, spend.amount, str(spend.amount)) == (State.AUTHORIZED, amount, text)


def test_an_exponent_is_sent_as_digits(workspace):
    assert str(workspace.agent.request(**order(Decimal("1E+1"))).amount) == "10.00 USD"


@pytest.mark.parametrize("value", [4.5, True, None])
def test_what_is_not_exact_is_refused(value):
    with pytest.raises(TypeError, match="not exact"):
        Money(value, "USD")


@pytest.mark.parametrize("value", ["", "4,50", "NaN", Decimal("Infinity")])
def test_what_is_not_a_number_is_refused(value):
    with pytest.raises(ValueError, match="not a decimal"):
        Money(value, "USD")


def test_floats_are_refused_wherever_a_sum_goes(workspace):
    for call in (
        lambda: workspace.agent.request(**{**order(), "amount": 4.5}),
        lambda: workspace.agent.request(**order(quantities={"pieces": 1.0})),
        lambda: workspace.executor.settle("spd_1", 4.5),
        lambda: workspace.executor.refund("spd_1", 4.5, key="refund"),
    ):
        with pytest.raises(TypeError):
            call()


def test_too_many_decimals_are_left_to_the_server_and_not_rounded(workspace):
    with pytest.raises(Refused) as refusal:
        workspace.agent.request(**order("0.0000001"))
    assert refusal.value.reason is Reason.INVALID_INPUT
