"""Each package, installed and run outside the checkout."""

import sys
from pathlib import Path

from processes import BINARY, ROOT, attempt, run


def build(script, folder):
    return Path(run(ROOT / "packaging" / script, folder, env={"OUTLAY_BINARY": BINARY}).strip())


def assert_demo_runs(program, folder):
    story = run(program, "demo", cwd=folder, env={"HOME": folder, "PATH": ""}).lower()
    assert "authorized" in story
    assert "denied" in story


def test_the_archive(tmp_path):
    archive = build("archive", tmp_path)
    run("sha256sum", "--check", f"{archive}.sha256", cwd=tmp_path)
    run("tar", "-xzf", archive, cwd=tmp_path)
    folder = tmp_path / archive.name.removesuffix(".tar.gz")
    assert "Apache License" in (folder / "LICENSE").read_text()
    assert (folder / "README.md").read_text().startswith("# Outlay")
    completing = run("bash", "-c", ". completions/outlay.bash && complete -p outlay", cwd=folder)
    assert "_outlay" in completing
    assert_demo_runs(folder / "outlay", tmp_path)


def test_the_wheel(tmp_path):
    wheel, environment = build("wheel", tmp_path), tmp_path / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    pip = [sys.executable, "-m", "pip", "--python", environment]
    run(*pip, "install", "--no-index", "--find-links", wheel.parent, "outlay-server")
    assert_demo_runs(environment / "bin/outlay", tmp_path)
    run(*pip, "uninstall", "--yes", "outlay-server")
    assert not (environment / "bin/outlay").exists()


def test_a_missing_binary_is_named(tmp_path):
    done = attempt(ROOT / "packaging/wheel", tmp_path, env={"OUTLAY_BINARY": tmp_path / "absent"})
    assert done.returncode == 1
    assert "absent, which is not a program" in done.stderr
