#!/usr/bin/env bash
# Run tests in a copy of the working tree from which one paper was deleted, with its own tests.
#
#     scripts/without_method.sh cclm                  # all the other tests
#     scripts/without_method.sh kelip tests/recipes   # any arguments of pytest
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
method=${1:-}
if [[ ! $method =~ ^[a-z_]+$ || ! -f $root/src/crossview/methods/$method/__init__.py ]]; then
    echo "Name a folder of src/crossview/methods, such as cclm." >&2
    exit 2
fi
shift

copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cd "$root"
git ls-files -z --cached --others --exclude-standard |
    tar --create --null --files-from=- --ignore-failed-read |
    tar --extract --directory="$copy"
rm -rf "$copy/src/crossview/methods/$method" "$copy/tests/methods/$method"

# pytest's cache is shared with the tree, as it holds graphs that take a minute to prepare.
cd "$copy"
PYTHONPATH="$copy/src" python -m pytest -o cache_dir="$root/.pytest_cache" "$@"
