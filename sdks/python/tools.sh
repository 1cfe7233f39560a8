# Sourced by the scripts beside it, from this folder. It leaves `uv` and a scratch folder.
if ! .venv/bin/uv --version 2>/dev/null | grep -q '^uv 0\.14\.0\b'; then
  "${PYTHON:-python3}" -m venv .venv
  .venv/bin/pip install --quiet uv==0.14.0
fi
sdk=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

uv() { "$sdk/.venv/bin/uv" --quiet --no-python-downloads "$@"; }

# install NAME [uv pip arguments]: a new environment outside the checkout, with the built wheel.
install() {
  local environment=$scratch/$1
  shift
  [ -d "$scratch/dist" ] || uv build --wheel --python .venv/bin/python --out-dir "$scratch/dist"
  uv venv --python .venv/bin/python "$environment"
  uv pip install --python "$environment" "$scratch"/dist/*.whl "$@"
}
