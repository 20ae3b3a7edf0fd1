#!/usr/bin/env bash
# guides.sh BUILD CC [FLAG...]: save the guides' files, type their consoles' commands as a reader
# would, and expect the output that they show.
set -euo pipefail
build=$1 compiler=("${@:2}") guides=$PWD/docs/guides extract=$PWD/tests/docs/extract.awk
scratch=$(mktemp -d "$build/guides.XXXXXX") # /tmp may be in memory, which a bus refuses
trap 'rm -rf "$scratch"' EXIT

export PATH=$build/codegen:$build/runtime/ctl:$PATH
export PKG_CONFIG_PATH=$build/meson-uninstalled${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
LD_LIBRARY_PATH=$(find "$build/runtime" -name 'libidem*.so' -printf '%h:')
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH%:}

# shellcheck disable=SC2317 # the consoles call it
cc() { command "${compiler[@]}" "$@"; }

without_times() { sed -E 's/[0-9.]+[smhd]\b/TIME/g; s/ +/ /g'; }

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
