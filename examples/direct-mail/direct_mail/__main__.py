"""Runs the app and a temporary Outlay, both on loopback."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from werkzeug.serving import make_server

from direct_mail.app import create_app
from outlay.testing import Server

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--port", type=int, default=8420, help="0 picks a free one")
port = parser.parse_args().port

# So that Outlay is stopped too.
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
with Server() as outlay, tempfile.TemporaryDirectory() as folder:
    app = create_app(outlay.operator, Path(folder, "mail.db"))
    http = make_server("127.0.0.1", port, app, threaded=True)
    print(f"http://127.0.0.1:{http.port}", flush=True)
    http.serve_forever()
