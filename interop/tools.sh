# Sourced by the scripts beside it, from this folder. It installs the pinned packages.
if ! cmp -s requirements.txt .venv/requirements.txt; then
  "${PYTHON:-python3}" -m venv --clear .venv
  .venv/bin/pip install --quiet --disable-pip-version-check uv==0.14.0
  .venv/bin/uv --quiet --no-python-downloads pip install --python .venv -r requirements.txt
  cp requirements.txt .venv/
fi
if ! cmp -s package-lock.json node_modules/installed.json; then
  npm ci --loglevel=error --ignore-scripts
  cp package-lock.json node_modules/installed.json
fi
