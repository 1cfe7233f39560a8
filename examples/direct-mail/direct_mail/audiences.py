"""Lists of people to write to."""

import sqlite3

from flask import Blueprint, abort, g, redirect, render_template, request
from flask.typing import ResponseReturnValue

from direct_mail.store import new_id
from direct_mail.treasury import Recipients

pages = Blueprint("audiences", __name__)


@pages.post("/audiences")
def create() -> ResponseReturnValue:
    row = [new_id(), g.user.company_id, request.form["name"]]
    with g.db:
        g.db.execute("INSERT INTO audiences VALUES (?, ?, ?)", row)
    return redirect(f"/audiences/{row[0]}", 303)


@pages.get("/audiences/<id>")
def show(id: str) -> ResponseReturnValue:
    # The form carries its idempotency key, so that sending it twice asks once.
    return render_template("audience.html", audience=find(id), recipients=resolve(id), key=new_id())


@pages.post("/audiences/<id>/recipients")
def add_recipient(id: str) -> ResponseReturnValue:
    row = [find(id)["id"], request.form["name"], request.form["address"]]
    with g.db:
        g.db.execute("INSERT INTO recipients VALUES (?, ?, ?)", row)
    return redirect(f"/audiences/{id}", 303)


def find(id: str) -> sqlite3.Row:
    query = "SELECT * FROM audiences WHERE id = ? AND company_id = ?"
    found: sqlite3.Row | None = g.db.execute(query, [id, g.user.company_id]).fetchone()
    return found or abort(404)


def resolve(id: str) -> Recipients:
    """Who is in the audience now. The order is fixed, since previews are compared whole."""
    query = "SELECT name, address FROM recipients WHERE audience_id = ? ORDER BY rowid"
    return [dict(row) for row in g.db.execute(query, [find(id)["id"]])]
