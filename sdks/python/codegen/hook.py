"""The build hook: writes the stubs, the table of methods and the blocking clients."""

import runpy
import shutil
import tempfile
from importlib import resources
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_tools import protoc
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Generate(BuildHookInterface):
    def initialize(self, version, build_data):
        root = Path(self.root)
        package = root / "src/outlay"
        for generated in ("v1", "_sync"):
            shutil.rmtree(package / generated, ignore_errors=True)
        # An sdist carries its own copy of the protos.
        protos = root / "proto" if (root / "proto").is_dir() else root.parent.parent / "proto"
        files = compile_protos(protos, root / "src")
        runpy.run_path(root / "codegen/api.py")["write"](files, package)
        runpy.run_path(root / "codegen/blocking.py")["write"](package)


def compile_protos(protos, out):
    with tempfile.TemporaryDirectory() as scratch:
        descriptors = Path(scratch, "descriptors")
        status = protoc.main(
            [
                "protoc",
                f"-I{protos}",
                f"-I{resources.files('grpc_tools') / '_proto'}",
                f"--python_out={out}",
                f"--grpc_python_out={out}",
                f"--mypy_out=quiet:{out}",
                f"--descriptor_set_out={descriptors}",
                *map(str, sorted(protos.glob("outlay/v1/*.proto"))),
            ]
        )
        if status:
            raise RuntimeError(f"protoc could not compile the protos in {protos}")
        return FileDescriptorSet.FromString(descriptors.read_bytes()).file
