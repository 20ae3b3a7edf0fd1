#!/usr/bin/env bash
# Each link in the docs leads to a file and a heading, and so does each mention of a page elsewhere.
set -euo pipefail
shopt -s globstar
faults=0

fault() {
    echo "$*"
    faults=$((faults + 1))
}

prose() { awk '/^```/ { code = !code; next } !code' "$1"; }

# As GitHub makes them: in lower case, with hyphens for spaces and no other punctuation.
anchors() { prose "$1" | sed -nE '/^#+ /{s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; s/.*/\L&/p}'; }

for page in ./*.md docs/**/*.md examples/*/*.md; do
    while IFS='#' read -r path anchor; do
        target=$(dirname "$page")/${path:-$(basename "$page")}
        if [[ ! -e $target ]]; then
            fault "$page links to $path, which is missing"
        elif [[ $anchor ]] && ! grep -qxF -e "$anchor" <(anchors "$target"); then
            fault "$page links to $path#$anchor, which is no heading"
        fi
    done < <(prose "$page" | grep -oE '\]\([^):]+\)' | sed 's/^..//; s/.$//')
done

for page in docs/*/*.md; do
    grep -qF "(${page#docs/})" docs/README.md || fault "the index lacks $page"
done

while IFS=: read -r file page; do
    [[ -e $page ]] || fault "$file mentions $page, which is missing"
done < <(grep -rIoE --exclude-dir=node_modules --exclude='*.md' 'docs/[a-z0-9/-]+\.md' \
    codegen dev docs examples include runtime tests)
((faults == 0))
