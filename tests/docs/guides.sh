#!/usr/bin/env bash
# guides.sh BUILD CC [FLAG...]: save the guides' files, type their consoles' commands as a reader
# would, and expect the output that they show.
set -euo pipefail
build=$1 compiler=("${@:2}") guides=$PWD/docs/guides extract=$PWD/tests/docs/extract.awk
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

export PATH=$build/codegen:$build/runtime/ctl:$PATH
export PKG_CONFIG_PATH=$build/meson-uninstalled${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
export LD_LIBRARY_PATH=$build/runtime

# shellcheck disable=SC2317 # the consoles call it
cc() { command "${compiler[@]}" -L"$build/runtime" "$@"; }

# The attempts and ages that idemctl lists depend on the machine's pace.
without_times() { sed -E 's/ +/ /g; s/^([0-9a-f]{32} [a-z]+)( [0-9][0-9.]*[smhd]?)+ /\1 /'; }

# follow PAGE...: in one new folder.
follow() {
    cd "$(mktemp -d "$scratch/XXXXXX")"
    awk -v work=. -f "$extract" "$@"
    awk '/^```/ { inside = /console/; next } inside' "$@" >expected
    grep -q '^\$ ' expected
    while read -r -u 3 prompt command; do
        if [[ $prompt == '$' ]]; then
            echo "\$ $command"
            eval "$command" 2>&1 || true # some fail on purpose
        fi
    done 3<expected >actual
    diff <(without_times <expected) <(without_times <actual)
}

follow "$guides/1-first-command.md"
follow "$guides/2-crashes.md" "$guides/7-on-call.md"
