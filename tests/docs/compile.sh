#!/usr/bin/env bash
# compile.sh IDEM_GEN CC [FLAG...]: compile the C blocks of each page, joined in their order.
# A block whose first line is /* NAME.h */ is that header instead, and goes through the generator.
# A proto block starts with // NAME.proto, and goes through protoc-c.
set -euo pipefail
shopt -s nullglob
generator=$1 compiler=$2
shift 2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for page in README.md docs/*.md; do
    work=$scratch/$page
    mkdir -p "$work"
    awk -v work="$work" -v page="$page" '
        /^```c$/ { inside = 1; file = ""; next }
        /^```proto$/ { inside = 1; file = ""; next }
        /^```/ { inside = 0 }
        inside && file == "" {
            file = /^\/\/ [a-z_-]+\.proto$/ || /^\/\* [a-z_-]+\.h \*\/$/ ? work "/" $2 : work "/page.c"
            if (file ~ /c$/) printf "#line %d \"%s\"\n", NR, page >>file
        }
        inside { print >>file }' "$page"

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

    while read -r target; do
        [[ -e $(dirname "$page")/$target ]] || {
            echo "$page links to $target, which is missing"
            exit 1
        }
    done < <(grep -oE '\]\([^):#]+[)#]' "$page" | sed 's/^..//; s/.$//')
done
[[ -s $scratch/README.md/page.c ]]
