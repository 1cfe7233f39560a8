"""Runs each page's Python blocks as one script, in the state that `outlay init` leaves."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import outlay
from outlay import AdminClient, State, v1

ROOT = Path(__file__).parents[3]


def samples(page):
    return re.findall(r"^```python\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S)


PAGES = ["sdks/python/README.md", "docs/python.md"] + ["README.md"] * bool(samples("README.md"))


@pytest.mark.parametrize("page", PAGES)
def test_the_samples_run_as_written(server, page, tmp_path):
    created = server.operator.call(v1.CreateWorkspaceRequest(name="Docs", owner="a@example.com"))
    token = AdminClient(created.invite, via=server.operator).call(v1.LoginRequest()).token
    environment = {**os.environ, "OUTLAY_URL": server.url, "OUTLAY_TOKEN": token}

    def run(*command):
        return subprocess.check_output(command, env=environment, cwd=tmp_path, timeout=60)

    started = json.loads(run(os.environ.get("OUTLAY_BINARY", "outlay"), "init", "--json"))
    environment["OUTLAY_AGENT_KEY"] = started["key"]
    (tmp_path / "samples.py").write_text("\n".join(samples(page)))
    run(sys.executable, "samples.py")
    assert list(AdminClient(token, via=server.operator).spends(state=State.AUTHORIZED))


def test_the_package_is_the_installed_wheel_with_only_the_public_protos():
    package = Path(outlay.__file__).parent
    assert not package.is_relative_to(ROOT)
    assert (package / "py.typed").exists()
    assert not (package / "internal").exists()
