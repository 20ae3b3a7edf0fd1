#!/usr/bin/env bash
# circles.sh ARCHIVE...: no object files in an archive use each other's symbols in a circle.
set -euo pipefail
export LC_ALL=C

# Prints "USER DEFINER" for each symbol that one object file takes from another.
uses() {
    nm --extern-only "$1" | awk '
        NF == 1 { file = $1; sub(/\.o:$/, "", file) }
        $1 == "U" { used[file " " $2] }
        NF == 3 { home[$3] = file }
        END { for (use in used) { split(use, part); if (part[2] in home) print part[1], home[part[2]] } }'
}

status=0
for archive; do
    pairs=$(uses "$archive")
    [[ $pairs ]] || { echo "no file in $archive uses another" >&2 && exit 1; }
    tsort <<<"$pairs" >/dev/null || status=1
done
exit "$status"
