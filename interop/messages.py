"""Message classes, compiled from the repository's protos on import."""

import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

ROOT = Path(__file__).resolve().parent.parent


def _compile():
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "descriptors")
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--include_imports"]
        protoc += [f"-o{output}", "outlay/v1/proof.proto"]
        subprocess.run(protoc, cwd=ROOT / "proto", check=True, timeout=60)
        files = descriptor_pb2.FileDescriptorSet.FromString(output.read_bytes()).file
    return message_factory.GetMessages(files, descriptor_pool.DescriptorPool())


_classes = _compile()
Details = _classes["outlay.v1.Details"]
Entry = _classes["outlay.v1.Entry"]
Line = _classes["outlay.v1.Line"]
Receipt = _classes["outlay.v1.Receipt"]
