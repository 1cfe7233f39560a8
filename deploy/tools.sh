# Sourced by the scripts beside it, from this folder. It installs tools into .tools, and puts them on PATH.
tools=$PWD/.tools
PATH=$tools/python/bin:$tools/conda/bin:$tools/debian/usr/bin:$PATH

# from_conda PROGRAM:PACKAGE...: installs the packages whose programs are missing.
from_conda() {
  local pair missing=() action=create
  for pair; do command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}"); done
  [ ${#missing[@]} -gt 0 ] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "Install micromamba, or put the programs of these conda-forge packages on PATH: ${missing[*]}" >&2
    exit 1
  fi
  [ ! -d "$tools/conda/conda-meta" ] || action=install
  micromamba "$action" --yes --quiet --prefix "$tools/conda" --override-channels -c conda-forge "${missing[@]}" >&2
}

# conda-forge's Prometheus has no promtool. Debian's is only unpacked, since installing it starts a server.
need_promtool() {
  local package
  for package in promtool prometheus; do
    ! command -v promtool >/dev/null || return 0
    mkdir -p "$tools/debian"
    (cd "$tools/debian" && apt-get download "$package" && dpkg-deb -x ./*.deb . && rm ./*.deb) &>/dev/null || true
  done
  command -v promtool >/dev/null || {
    echo 'Put `promtool`, from Prometheus, on PATH. On Debian or Ubuntu, `apt-get update` is enough.' >&2
    exit 1
  }
}

if ! cmp -s requirements.txt "$tools/python/requirements.txt"; then
  "${PYTHON:-python3}" -m venv "$tools/python"
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check -r requirements.txt
  cp requirements.txt "$tools/python"
fi
