"""Requests for the test workspace, which reviews above 20 USD and allows 100 USD a day."""

from outlay import Money, SpendRequest


def order(dollars="4.50", tool="pay", key="order", **more):
    amount = Money(dollars, "USD")
    return SpendRequest(key=key, tool=tool, payee="example-shop", amount=amount, **more)
