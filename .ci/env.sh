# Sourced by every stage. Stages share the scratch folder CI_WORK, outside the checkout. To run
# stages by hand, export CI_WORK and run `.ci/wheels` first.
set -euo pipefail

PROJECT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
if [ -z "${CI_WORK:-}" ]; then
    CI_WORK=$(mktemp -d)
    trap 'rm -rf "$CI_WORK"' EXIT
fi
mkdir -p "$CI_WORK"
export CI_WORK
# Several stages compile the same code in different folders.
export CCACHE_BASEDIR=$CI_WORK CCACHE_NOHASHDIR=1 TMPDIR=$CI_WORK
export PIP_DISABLE_PIP_VERSION_CHECK=1

# new_venv NAME [PYTHON]: make and enter an empty environment.
new_venv() {
    "${2:-python3}" -m venv --clear "$CI_WORK/$1"
    source "$CI_WORK/$1/bin/activate"
}

# quick_tests PYTHON ARGUMENT...: run tests, leaving out those on real data.
quick_tests() {
    (cd "$PROJECT" && SELFREID_DATA=$CI_WORK/none "$1" -m pytest -q -rfE -p no:cacheprovider "${@:2}")
}

# kernel_tests PYTHON LEVEL: run the tests that take the `level` fixture, at that level.
kernel_tests() {
    local files
    mapfile -t files < <(grep -rlE 'def test_.*\blevel\b|^ +level,' "$PROJECT/tests" --include='*.py')
    quick_tests "$1" -k "$2" "${files[@]}"
}
