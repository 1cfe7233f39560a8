"""Puts the app together."""

import secrets
from pathlib import Path

from flask import Flask, Response, g, render_template

from direct_mail import accounts, audiences, mailings, store
from direct_mail.treasury import Treasury
from outlay import AdminClient, CallError, Reason, Unavailable


def create_app(operator: AdminClient, database: Path) -> Flask:
    app = Flask(__name__)
    app.config.update(
        SECRET_KEY=secrets.token_bytes(32),
        SESSION_COOKIE_SAMESITE="Lax",
        TRUSTED_HOSTS=["127.0.0.1", "localhost"],
        MAX_CONTENT_LENGTH=16 * 1024,
    )
    store.create(database)
    treasury = Treasury(operator)

    @app.before_request
    def connect() -> None:
        g.db, g.treasury = store.connect(database), treasury

    @app.teardown_request
    def disconnect(_: BaseException | None) -> None:
        if "db" in g:
            g.db.close()

    @app.after_request
    def forbid_scripts_and_frames(response: Response) -> Response:
        policy = "default-src 'none'; style-src 'self'; form-action 'self'; frame-ancestors 'none'"
        response.headers["Content-Security-Policy"] = policy
        response.headers["Cache-Control"] = "no-store"
        return response

    @app.errorhandler(CallError)
    def explain(error: CallError) -> tuple[str, int]:
        statuses = {Reason.NOT_FOUND: 404, Reason.NOT_ALLOWED: 403}
        status = 503 if isinstance(error, Unavailable) else statuses.get(error.reason, 409)
        return render_template("problem.html", message=error.message), status

    for area in (accounts, audiences, mailings):
        app.register_blueprint(area.pages)
    return app
