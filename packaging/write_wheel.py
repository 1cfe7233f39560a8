"""Writes a wheel whose one script is the binary itself, so no Python starts when it runs."""

import base64
import hashlib
import platform
import re
import stat
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def platform_tag(binary: bytes) -> str:
    machine = platform.machine()
    if sys.platform == "darwin":
        return f"macosx_11_0_{machine}"
    if sys.platform != "linux":
        sys.exit("Wheels are made on Linux and macOS only.")
    # The newest glibc that it names is the oldest that it runs on.
    minors = [int(minor) for minor in re.findall(rb"\0GLIBC_2\.(\d+)", binary)]
    return f"manylinux_2_{max(minors)}_{machine}" if minors else f"linux_{machine}"


def record(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def write(binary: bytes, version: str, folder: Path) -> Path:
    stem, tag = f"outlay_server-{version}", f"py3-none-{platform_tag(binary)}"
    script, about = f"{stem}.data/scripts/outlay", f"{stem}.dist-info"
    metadata = (
        "Metadata-Version: 2.4\n"
        "Name: outlay-server\n"
        f"Version: {version}\n"
        "Summary: The server and command of Outlay, the treasurer between AI agents and money\n"
        "License-Expression: Apache-2.0\n"
        "License-File: LICENSE\n"
        "Description-Content-Type: text/markdown\n\n"
    )
    wheel = f"Wheel-Version: 1.0\nGenerator: outlay\nRoot-Is-Purelib: false\nTag: {tag}\n"
    files = {
        script: binary,
        f"{about}/licenses/LICENSE": (ROOT / "LICENSE").read_bytes(),
        f"{about}/METADATA": metadata.encode() + (ROOT / "README.md").read_bytes(),
        f"{about}/WHEEL": wheel.encode(),
    }
    records = "".join(record(*file) for file in files.items())
    files[f"{about}/RECORD"] = f"{records}{about}/RECORD,,\n".encode()

    path = folder / f"{stem}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if name == script else 0o644)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return path


if __name__ == "__main__":
    binary, version, folder = sys.argv[1:]
    print(write(Path(binary).read_bytes(), version, Path(folder)))
