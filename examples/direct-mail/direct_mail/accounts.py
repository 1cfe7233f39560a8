"""Signing up and in, and the checks that every request passes."""

import hmac
import secrets
import sqlite3

from flask import Blueprint, abort, g, redirect, render_template, request, session
from flask.typing import ResponseReturnValue
from werkzeug.security import check_password_hash, generate_password_hash

from direct_mail.store import new_id
from direct_mail.treasury import User

pages = Blueprint("accounts", __name__)

PUBLIC = {"accounts.welcome", "accounts.sign_up", "accounts.sign_in", "static"}


@pages.before_app_request
def check_request() -> ResponseReturnValue | None:
    expected = session.setdefault("csrf", secrets.token_urlsafe())
    sent = request.form.get("csrf", "")
    if request.method == "POST" and not hmac.compare_digest(sent.encode(), expected.encode()):
        abort(403, "This form is not from this session. Load its page again.")
    row = g.db.execute(
        "SELECT users.id, email, is_owner, company_id, workspace_id"
        " FROM users JOIN companies ON companies.id = company_id WHERE users.id = ?",
        [session.get("user")],
    ).fetchone()
    g.user = row and User(**row)
    return None if g.user or request.endpoint in PUBLIC else redirect("/welcome")


@pages.get("/welcome")
def welcome() -> ResponseReturnValue:
    return render_template("welcome.html")


@pages.post("/sign-up")
def sign_up() -> ResponseReturnValue:
    email, password_hash = _new_credentials()
    company_id, name = new_id(), request.form["company"]
    workspace_id = g.treasury.open_workspace(company_id, name)
    user = User(new_id(), email, True, company_id, workspace_id)
    g.treasury.mirror(user)
    g.db.execute("INSERT INTO companies VALUES (?, ?, ?)", [company_id, name, workspace_id])
    _save(user, password_hash)
    return _start_session(user.id)


@pages.post("/colleagues")
def add_colleague() -> ResponseReturnValue:
    if not g.user.is_owner:
        abort(403, "Only the owner adds colleagues.")
    email, password_hash = _new_credentials()
    user = User(new_id(), email, False, g.user.company_id, g.user.workspace_id)
    g.treasury.mirror(user)
    _save(user, password_hash)
    return redirect("/", 303)


@pages.post("/credits")
def buy_credits() -> ResponseReturnValue:
    """A real app would do this when its payment provider says that the invoice is paid."""
    if not g.user.is_owner:
        abort(403, "Only the owner buys credits.")
    g.treasury.top_up(g.user, request.form["invoice"])
    return redirect("/", 303)


@pages.post("/sign-in")
def sign_in() -> ResponseReturnValue:
    row = g.db.execute("SELECT * FROM users WHERE email = ?", [_email()]).fetchone()
    if not row or not check_password_hash(row["password_hash"], request.form["password"]):
        abort(403, "The email or password is wrong.")
    return _start_session(row["id"])


@pages.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    session.clear()
    return redirect("/welcome", 303)


def _email() -> str:
    return request.form["email"].strip().lower()


def _new_credentials() -> tuple[str, str]:
    if len(request.form["password"]) < 8:
        abort(400, "A password needs 8 characters.")
    if g.db.execute("SELECT 1 FROM users WHERE email = ?", [_email()]).fetchone():
        abort(409, "That email has an account.")
    return _email(), generate_password_hash(request.form["password"])


def _save(user: User, password_hash: str) -> None:
    row = [user.id, user.company_id, user.email, password_hash, user.is_owner]
    try:
        with g.db:
            g.db.execute("INSERT INTO users VALUES (?, ?, ?, ?, ?)", row)
    except sqlite3.IntegrityError:
        abort(409, "That email has an account.")


def _start_session(user_id: str) -> ResponseReturnValue:
    session.clear()
    session["user"] = user_id
    return redirect("/", 303)
