# shellcheck shell=bash
# shellcheck disable=SC2034 # the tests use them
# What the packaging tests share. They run in a scratch folder whose path has a space, on a
# repository of their own that holds the source tree as it is now, and report in TAP.

set -euo pipefail

source_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
scratch=$(mktemp -d)
work="$scratch/my work"
count=0
trap 'rm -rf "$scratch"' EXIT
mkdir "$work"
cd "$work"

unset DESTDIR MAKEFLAGS LD_LIBRARY_PATH CMAKE_GENERATOR "${!GIT_@}"
export GIT_CONFIG_GLOBAL=/dev/null LC_ALL=C.UTF-8

quick=(--buildtype=plain)
no_features=(-Dauto_features=disabled)

# Run a function as one test, showing its trace only if it fails.
check() {
    local status
    count=$((count + 1))
    set +e
    (set -ex; "$1") >"$scratch/log" 2>&1
    status=$?
    set -e
    if ((status == 0)); then
        echo "ok $count - ${1//_/ }"
    else
        echo "not ok $count - ${1//_/ }"
        tail -n 60 "$scratch/log" | sed 's/^/# /'
    fi
}

finish() {
    echo "1..$count"
}

# Its output goes to the file `refusal`, and must match the pattern.
fails_with() {
    local pattern=$1
    shift
    if "$@" >"$scratch/refusal" 2>&1; then
        return 1
    fi
    grep -e "$pattern" "$scratch/refusal" || { cat "$scratch/refusal" && return 1; }
}

links_none_of() {
    local libraries
    libraries=$(ldd "$2")
    ! grep -E "$1" <<<"$libraries"
}

make_repository() {
    git init -q --bare --initial-branch=main "$work/idem.git"
    local git=(git -C "$source_root" --git-dir="$work/idem.git" --work-tree="$source_root")
    "${git[@]}" add -A
    "${git[@]}" -c user.name=test -c user.email=test@example.com commit -q -m 'The tree under test'
}

# Enter a fresh copy of examples/build-$1.
enter_example() {
    local copy
    copy=$(mktemp -d "$work/$1 XXX")
    cp -r "$source_root/examples/build-common" "$source_root/examples/build-$1" "$copy"
    cd "$copy/build-$1"
}

books_once() {
    [[ $("$@") == $'seat 1\nseat 1, replayed' ]]
}

# The arguments build the example. It must follow a header that only the depfile names, and
# otherwise leave the generated code alone.
follows_depfile() {
    local generated=$1 before
    shift
    before=$(stat -c '%i %y' "$generated")
    "$@"
    [[ $(stat -c '%i %y' "$generated") == "$before" ]]
    sed -i 's/int number;/int number, aisle;/' ../build-common/seat.h
    "$@"
    grep -q '"aisle"' "$generated"
}

# Run a command that cannot write what its owner may not, even as root.
unprivileged() {
    if ((EUID == 0)); then
        setpriv --bounding-set=-dac_override --inh-caps=-dac_override "$@"
    else
        "$@"
    fi
}

# After follows_depfile, with the same arguments: the build keeps the lock file, and is bound by it
# in a read-only source tree too.
keeps_the_lock() {
    local generated=$1 common=../build-common before
    shift
    grep -q aisle $common/booking.idem.lock
    rm $common/booking.idem.lock
    "$@"
    before=$(stat -c '%i %y' "$generated" $common/booking.idem.lock)
    "$@"
    [[ $(stat -c '%i %y' "$generated" $common/booking.idem.lock) == "$before" ]]

    cp $common/booking.idem.lock "$scratch/lock"
    sed -i 's/aisle;/aisle, deck;/' $common/seat.h
    chmod a-w $common
    unprivileged "$@" 2>&1 | tee "$scratch/built"
    chmod u+w $common
    grep 'its folder is read-only' "$scratch/built"

    sed -i 's/aisle/gangway/' $common/seat.h
    chmod a-w $common
    fails_with 'IDEM_NAME("aisle")' unprivileged "$@"
    chmod u+w $common
    cmp "$scratch/lock" $common/booking.idem.lock
    sed -i 's/gangway/aisle/' $common/seat.h
}
