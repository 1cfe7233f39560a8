"""Uses the running app over HTTP, as a browser would."""

import re
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest

PASSWORD = "a long password"


class Page(NamedTuple):
    status: int
    path: str
    text: str

    def hidden(self):
        return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', self.text))


class Browser:
    def __init__(self, url):
        self.url = url
        self.email = f"{uuid.uuid4().hex}@example.com"
        self._opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())

    def open(self, path, form=None):
        body = None if form is None else urlencode(form).encode()
        try:
            response = self._opener.open(self.url + path, body, timeout=30)
        except HTTPError as error:
            response = error
        with response:
            return Page(response.status, urlsplit(response.url).path, response.read().decode())

    def submit(self, page, action, **fields):
        return self.open(action, {**page.hidden(), **fields})

    def enter(self, action, **fields):
        fields = {"email": self.email, "password": PASSWORD, **fields}
        return self.submit(self.open("/welcome"), action, **fields)

    def audience(self, size, name="Recipient"):
        page = self.submit(self.open("/"), "/audiences", name=name)
        for number in range(size):
            page = self.add_recipient(page, f"{name} {number}")
        return page

    def add_recipient(self, audience, name):
        return self.submit(audience, f"{audience.path}/recipients", name=name, address="1 Test St")

    def ask(self, audience, message="Spring sale"):
        return self.submit(self.open(audience.path), f"{audience.path}/mailings", message=message)

    def confirm(self, mailing, **fields):
        return self.submit(mailing, f"{mailing.path}/confirm", **fields)

    def standing(self):
        """Postcards printed, credits left and pieces left."""
        text = self.open("/").text
        left = (int(re.search(rf"(\d+) {unit} left", text)[1]) for unit in ("credits", "pieces"))
        return text.count('class="postcard"'), *left


@pytest.fixture(scope="module")
def url():
    command = [sys.executable, "-m", "direct_mail", "--port", "0"]
    with subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE) as app:
        yield app.stdout.readline().decode().strip()
        app.terminate()


def signed_up(url):
    browser = Browser(url)
    page = browser.enter("/sign-up", company="Test company")
    assert (page.status, page.path) == (200, "/"), page.text
    return browser


@pytest.fixture
def owner(url):
    return signed_up(url)


def test_a_mailing_is_printed_and_charged_once(owner):
    mailing = owner.ask(owner.audience(3))
    assert "3 postcards for 6 credits" in mailing.text
    assert "Recipient 2" in mailing.text
    assert owner.standing() == (0, 40, 30)
    with ThreadPoolExecutor(4) as threads:
        assert {page.status for page in threads.map(owner.confirm, [mailing] * 4)} == {200}
    assert "is settled" in owner.open(mailing.path).text
    assert owner.standing() == (3, 34, 27)


def test_a_recipient_added_while_the_card_waits_makes_the_click_fail(owner):
    audience = owner.audience(2)
    mailing = owner.ask(audience)
    owner.add_recipient(audience, "Latecomer")
    refused = owner.confirm(mailing)
    assert (refused.status, "The audience has changed" in refused.text) == (409, True)
    assert owner.standing() == (0, 40, 30)

    assert "is declined" in owner.submit(mailing, f"{mailing.path}/decline").text
    assert "Latecomer" in owner.confirm(owner.ask(audience)).text
    assert owner.standing() == (3, 34, 27)


def test_a_mailing_needs_prepaid_credits(owner):
    audience = owner.audience(21)
    assert "is denied" in owner.ask(audience).text
    home = owner.open("/")
    for _ in range(2):
        owner.submit(home, "/credits")
    owner.confirm(owner.ask(audience))
    assert owner.standing() == (21, 98, 9)


def test_the_plan_caps_the_month_at_the_click_and_at_the_request(owner):
    owner.submit(owner.open("/"), "/credits")
    audience = owner.audience(16)
    first, second = owner.ask(audience), owner.ask(audience, "Summer sale")
    owner.confirm(first)
    assert owner.confirm(second).status == 409
    assert "is denied" in owner.ask(audience, "Autumn sale").text
    assert owner.standing() == (16, 108, 14)


def test_only_the_assistants_own_user_confirms(url, owner):
    colleague, stranger = Browser(url), signed_up(url)
    owner.submit(owner.open("/"), "/colleagues", email=colleague.email, password=PASSWORD)
    assert colleague.enter("/sign-in", password="not the password").status == 403
    colleague.enter("/sign-in")
    audience = colleague.audience(1)
    mailing = colleague.ask(audience)

    assert Browser(url).open(mailing.path).path == "/welcome"
    assert stranger.open(audience.path).status == 404
    assert stranger.confirm(mailing, **stranger.open("/").hidden()).status == 404
    assert owner.confirm(owner.open(mailing.path)).status == 403
    colleague.confirm(mailing)
    assert (owner.standing(), stranger.standing()) == ((1, 38, 29), (0, 40, 30))


def test_a_click_needs_the_sessions_token_and_the_cards_digest(owner):
    mailing = owner.ask(owner.audience(1))
    assert owner.confirm(mailing, csrf="").status == 403
    assert owner.confirm(mailing, digest="0" * 64).status == 409
    assert owner.open(f"{mailing.path}/confirm").status == 405
    assert owner.standing() == (0, 40, 30)


def test_what_users_write_stays_text(owner):
    markup = "<script>alert(1)</script>"
    audience = owner.audience(1, markup)
    mailing = owner.ask(audience, markup)
    for page in (audience, mailing, owner.confirm(mailing), owner.open("/")):
        assert "&lt;script&gt;" in page.text
        assert "<script" not in page.text
