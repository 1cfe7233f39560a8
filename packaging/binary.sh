# Sourced by the scripts beside it. It sets root, binary, version, out and scratch.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
if [ -n "${OUTLAY_BINARY:-}" ]; then
  binary=$(command -v "$OUTLAY_BINARY") || {
    echo "OUTLAY_BINARY is $OUTLAY_BINARY, which is not a program." >&2
    exit 1
  }
else
  target=${CARGO_TARGET_DIR:-$root/target}
  cargo build --locked --release --manifest-path "$root/Cargo.toml" --package outlay --target-dir "$target"
  binary=$target/release/outlay
fi
version=$("$binary" --version)
version=${version#outlay }
out=${1:-$root/packaging/dist}
mkdir -p "$out"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
