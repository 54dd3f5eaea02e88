#!/bin/sh
# Prints the path of the interpreter that .python-version names. If none is installed, uv downloads one.
set -eu
cd "$(dirname "$0")/.."
version=$(cat .python-version)

for name in "python$version" python3; do
    "$name" -c "import sys; sys.exit(1) if '%d.%d' % sys.version_info[:2] != '$version' else print(sys.executable)" \
        2>/dev/null && exit
done

echo "Python $version is not on PATH, so uv will provide it." >&2
uv=$(command -v uv) || {
    uv=.venv-uv/bin/uv
    # From another directory, because pyenv's python3 fails where .python-version names a missing version.
    (directory=$PWD/.venv-uv && cd / && python3 -m venv "$directory" && "$directory/bin/pip" install --quiet uv) >&2 || true
}
"$uv" python find --no-project "$version" 2>/dev/null && exit
"$uv" python install --no-bin "$version" >&2 && "$uv" python find --no-project "$version" && exit

echo "Could not get Python $version. Install it from your distribution or from python.org, then run make again," \
    "or name it: make PYTHON=/path/to/python$version" >&2
exit 1
