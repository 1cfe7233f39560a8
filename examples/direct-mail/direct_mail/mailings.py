"""A mailing, from the assistant's request through the confirmation page to the print queue."""

import sqlite3

from flask import Blueprint, abort, g, redirect, render_template, request
from flask.typing import ResponseReturnValue

from direct_mail import audiences
from direct_mail.store import new_id
from outlay import Payment, Reason, Refused, State

pages = Blueprint("mailings", __name__)


@pages.get("/")
def home() -> ResponseReturnValue:
    company = [g.user.company_id]
    return render_template(
        "home.html",
        invoice=new_id(),
        usage=g.treasury.usage(g.user),
        mailings=g.treasury.recent_mailings(g.user),
        audiences=g.db.execute("SELECT * FROM audiences WHERE company_id = ?", company),
        postcards=g.db.execute("SELECT * FROM postcards WHERE company_id = ?", company),
    )


@pages.post("/audiences/<audience_id>/mailings")
def propose(audience_id: str) -> ResponseReturnValue:
    recipients = audiences.resolve(audience_id) or abort(400, "Add a recipient first.")
    key, message = request.form["key"], request.form["message"]
    spend = g.treasury.propose(g.user, key, audience_id, message, recipients)
    if spend.state is State.AUTHORIZED:
        g.treasury.send(g.user, spend.id, recipients, _print)
    return redirect(f"/mailings/{spend.id}", 303)


@pages.get("/mailings/<id>")
def show(id: str) -> ResponseReturnValue:
    return render_template("mailing.html", spend=g.treasury.mailing(g.user, id))


@pages.post("/mailings/<id>/confirm")
def confirm(id: str) -> ResponseReturnValue:
    spend = g.treasury.mailing(g.user, id)
    audience_id = spend.arguments["audience"]
    try:
        if spend.state is State.PENDING:
            digest = request.form["digest"]
            spend = g.treasury.approve(g.user, id, digest, audiences.resolve(audience_id))
        # A mailing that was approved just before an outage is sent by a second click.
        if spend.state is State.AUTHORIZED:
            g.treasury.send(g.user, id, audiences.resolve(audience_id), _print)
    except Refused as refusal:
        if refusal.reason is Reason.PREVIEW_CHANGED:
            problem = "The audience has changed since this was asked for, so nothing was sent."
            return render_template("mailing.html", spend=spend, problem=problem), 409
        # After a double click, the page shows what the first one did.
        if refusal.reason is not Reason.WRONG_STATE:
            raise
    return redirect(f"/mailings/{id}", 303)


@pages.post("/mailings/<id>/decline")
def decline(id: str) -> ResponseReturnValue:
    g.treasury.decline(g.user, id)
    return redirect(f"/mailings/{id}", 303)


def _print(payment: Payment) -> None:
    """Prints what Outlay stored and the person saw, whatever the audience holds by now."""
    spend = payment.spend
    rows = [
        [spend.id, g.user.company_id, to["name"], to["address"], spend.arguments["message"]]
        for to in spend.preview
    ]
    try:
        with g.db:
            g.db.executemany("INSERT INTO postcards VALUES (?, ?, ?, ?, ?)", rows)
    except sqlite3.Error:
        payment.not_paid("The print queue rolled the mailing back.")
        raise
