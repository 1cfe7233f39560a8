"""The `curl` and `grpcurl` commands in the docs, as written but for the address."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from conftest import TIMEOUT, environment

ROOT = Path(__file__).parent.parent
ADDRESS = "127.0.0.1:7420"
# It goes on past a backslash, and inside quotes.
COMMAND = re.compile(r"""^(?:grp)?curl (?:\\\n|'[^']*'|"[^"]*"|[^\n'"])*""", re.MULTILINE)
PAGES = ["README.md", "docs/api.md"]
COMMANDS = [
    pytest.param(command, id=f"{page}-{command.split()[0]}")
    for page in PAGES
    for command in COMMAND.findall((ROOT / page).read_text())
]


def test_the_commands_are_found():
    found = {command.id for command in COMMANDS}
    assert found >= {"README.md-curl", "docs/api.md-curl", "docs/api.md-grpcurl"}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_works_as_written(server, command):
    assert ADDRESS in command
    done = subprocess.run(
        ["bash", "-uc", command.replace(ADDRESS, server.url.removeprefix("http://"))],
        env=environment(OUTLAY_TOKEN=server.token, OUTLAY_AGENT_KEY=server.agent_key, no_proxy="*"),
        capture_output=True,
        encoding="utf-8",
        timeout=TIMEOUT,
    )
    assert done.returncode == 0, done.stderr
    answer = json.loads(done.stdout)
    if "/RequestSpend" in command:
        assert answer["state"] == "AUTHORIZED"
    else:
        assert answer["usage"] == server.call("PolicyService/ListUsage")["usage"]
