"""Private processes on free loopback ports."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ["OUTLAY_BINARY"]
# None of the developer's own servers, clusters or proxies can be reached by accident.
BARE = {"PATH": os.environ["PATH"], "KUBECONFIG": os.devnull}
DEADLINE = 60
given_ports = set()


def run(*command, env=None, **options):
    done = attempt(*command, env=env, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def attempt(*command, env=None, **options):
    env = BARE | (env or {})
    return subprocess.run(
        command, env=env, capture_output=True, text=True, timeout=DEADLINE, **options
    )


def free_port():
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        if port not in given_ports:
            given_ports.add(port)
            return port


def fetch(url, body=None, headers=None, trust=None):
    """Returns the status and the text. The status is 0 if nothing answers."""
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
    )
    try:
        with opener.open(urllib.request.Request(url, body, headers or {}), timeout=15) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError as error:
        return 0, str(error)


def wait_until(holds):
    end = time.monotonic() + DEADLINE
    while not holds():
        assert time.monotonic() < end, "it did not happen in time"
        time.sleep(0.1)


@contextmanager
def daemon(command, log, is_ready, env=None, stop=signal.SIGTERM, **options):
    with log.open("w") as output:
        process = subprocess.Popen(
            command, env=BARE | (env or {}), stdout=subprocess.DEVNULL, stderr=output, **options
        )
    try:
        wait_until(lambda: process.poll() is not None or is_ready())
        assert process.poll() is None, log.read_text()
        yield process
    finally:
        process.send_signal(stop)
        try:
            process.wait(15)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@contextmanager
def postgres():
    """Yields the port of a server with the user and the database `outlay`."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs, port = Path(initdb).resolve().parent, free_port()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        options = {"cwd": folder}
        if os.getuid() == 0:  # PostgreSQL will not run as root.
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        run(initdb, "--no-sync", "--auth=trust", "--username=outlay", "data", **options)
        place = ["-h", "127.0.0.1", "-p", str(port)]
        stack.enter_context(
            daemon(
                [programs / "postgres", "-D", "data", "-k", "", *place],
                folder / "log",
                lambda: attempt(programs / "pg_isready", *place).returncode == 0,
                stop=signal.SIGINT,
                **options,
            )
        )
        run(programs / "createdb", *place, "--username=outlay", "outlay")
        yield port


def redis(port, folder):
    return daemon(
        ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""],
        folder / "redis.log",
        lambda: "PONG" in attempt("redis-cli", "-p", str(port), "ping").stdout,
        cwd=folder,
    )
