#!/usr/bin/env bash
# compile.sh IDEM_GEN CC [FLAG...]: compile the C of each page. Its headers go through the generator,
# and its proto files through protoc-c.
set -euo pipefail
shopt -s nullglob globstar
generator=$1 compiler=$2
shift 2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for page in README.md docs/**/*.md; do
    work=$scratch/$page
    mkdir -p "$work"
    awk -v work="$work" -f tests/docs/extract.awk "$page"

    headers=("$work"/*.h)
    for messages in "$work"/*.proto; do
        protoc-c --c_out="$work" -I"$work" "$messages"
    done
    for header in "${headers[@]}"; do
        "$generator" -o "${header%.h}" "$header" -- -I"$work" "$@"
    done
    for source in "$work"/*.c; do
        "$compiler" -std=c11 -Wall -Wextra -Werror -fsyntax-only -I"$work" "$@" "$source"
    done
done
[[ -s $scratch/README.md/page.c && -s $scratch/docs/guides/1-first-command.md/main.c ]]
