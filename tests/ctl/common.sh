# shellcheck shell=bash
# What the idemctl tests share. IDEMCTL and SEED name the programs.

set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'echo "failed at line $LINENO"; cat "$scratch"/{out,err}' ERR

fail() {
    echo "line ${BASH_LINENO[-2]}: $*"
    cat "$scratch"/{out,err}
    exit 1
}

# Run idemctl, which must exit with $1, and print no password or control character.
ctl() {
    local wanted=$1 status=0
    shift
    "$IDEMCTL" "$@" >"$scratch/out" 2>"$scratch/err" || status=$?
    ((status == wanted)) || fail "exit status $status, not $wanted"
    if LC_ALL=C grep -aqP '[\x00-\x09\x0b-\x1f\x7f]|\xc2[\x80-\x9f]|hunter2' "$scratch"/{out,err}; then
        fail "it printed a secret or a control character"
    fi
}

prints() {
    grep -qE -e "$1" "$scratch/out" || fail "no line of the output matches: $1"
}

says() {
    grep -qF -e "$1" "$scratch/err" || fail "the message lacks: $1"
}

json() {
    jq -e -s "length == 1 and (.[0] | $1)" "$scratch/out" >/dev/null || fail "not true: $1"
}

seed() {
    local wanted=$1 got
    shift
    got=$("$SEED" "$@")
    [[ $got == "$wanted" ]] || fail "seed $1 gave '$got', not '$wanted'"
}
