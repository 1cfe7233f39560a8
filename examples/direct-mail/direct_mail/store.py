"""The app's own data. Balances and the state of each mailing are Outlay's."""

import secrets
import sqlite3
from contextlib import closing
from pathlib import Path

SCHEMA = """
CREATE TABLE companies (id TEXT PRIMARY KEY, name TEXT NOT NULL, workspace_id TEXT NOT NULL);
CREATE TABLE users (
    id TEXT PRIMARY KEY, company_id TEXT NOT NULL, email TEXT NOT NULL UNIQUE,
    password_hash TEXT NOT NULL, is_owner INTEGER NOT NULL
);
CREATE TABLE audiences (id TEXT PRIMARY KEY, company_id TEXT NOT NULL, name TEXT NOT NULL);
CREATE TABLE recipients (audience_id TEXT NOT NULL, name TEXT NOT NULL, address TEXT NOT NULL);
CREATE TABLE postcards (
    spend_id TEXT NOT NULL, company_id TEXT NOT NULL,
    name TEXT NOT NULL, address TEXT NOT NULL, message TEXT NOT NULL
);
"""


def create(path: Path) -> None:
    with closing(connect(path)) as db:
        db.executescript(SCHEMA)


def connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path)
    db.row_factory = sqlite3.Row
    return db


def new_id() -> str:
    return secrets.token_hex(8)
