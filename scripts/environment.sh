# Sourced by the other scripts: finds the checkout, and installs into .venv what has changed.
set -euo pipefail
root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
python="$root/.venv/bin/python"

# once NAME FILE... -- COMMAND...: run the command unless it has succeeded on these very files.
once() {
  local stamp="$root/.venv/.$1" files=()
  shift
  while [ "$1" != -- ]; do files+=("$root/$1"); shift; done
  shift
  local wanted
  wanted="$(cat "${files[@]}" | cksum)"
  if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
    "$@" >&2
    echo "$wanted" > "$stamp"
  fi
}

pip_install() { "$python" -m pip install --quiet --disable-pip-version-check "$@"; }

can_use_apt() { [ "$(id -u)" = 0 ] && grep -qsx ID=debian /etc/os-release; }
apt_install() { (apt-get update -qq && apt-get install -qq -y "$@") >&2; }

install_product() {
  echo "Installing LesionLens into .venv. The first time takes a few minutes."
  pip_install -r "$root/requirements.txt"
  pip_install --no-deps --editable "$root"
}

for_development() {
  once test-tools tests/requirements.txt -- pip_install -r "$root/tests/requirements.txt"
  # It asks for OpenCV's desktop build, which would overwrite the headless one.
  once quantus scripts/environment.sh -- pip_install --no-deps quantus==0.6.0
  if ! command -v chromium >/dev/null && ! command -v chromium-browser >/dev/null; then
    if can_use_apt; then
      apt_install chromium
    else
      "$python" -m playwright install --with-deps chromium >&2
    fi
  fi
  # One test compiles an exported table, and is skipped where there is no LaTeX.
  if ! command -v pdflatex >/dev/null && can_use_apt; then
    apt_install --no-install-recommends texlive-latex-recommended
  fi
}

if [ ! -x "$root/.venv/bin/pip" ]; then
  "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "LesionLens needs Python 3.11 or newer; set PYTHON to one.")'
  "${PYTHON:-python3}" -m venv "$root/.venv"
fi
once product requirements.txt pyproject.toml -- install_product
