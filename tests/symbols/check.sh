#!/usr/bin/env bash
# check.sh STATIC_LIBRARY SHARED_LIBRARY...: the libraries export what is pinned, and no more.
set -euo pipefail
export LC_ALL=C
here=$(dirname "$0")
static=$1
shift

names() {
    nm "$@" | awk 'NF > 1 && $(NF - 1) != "A" && $NF !~ /^_/ { print $NF }' | sort -u
}

echo "The public headers declare the pinned symbols."
cat "$here"/../../include/idem/*.h | tr '\n' ' ' | grep -oE 'IDEM_API [^;(#]*\(' | grep -oE 'idem_\w+\($' |
    tr -d '(' | sort | diff "$here/public.txt" -

echo "The shared libraries export each of those once, and private ones only for each other."
for library; do names --dynamic --defined-only "$library"; done | grep -v @IDEM_PRIVATE | sort |
    diff "$here/public.txt" -
diff <(names --dynamic --defined-only "$@" | sed -n 's/@@IDEM_PRIVATE.*//p') \
    <(names --dynamic --undefined-only "$@" | sed -n 's/@IDEM_PRIVATE.*//p')

echo "Each library loads only beside an idem-core of its own version."
for library; do
    [[ $library == */libidem-core.so* || $(names --dynamic --undefined-only "$library") == *@IDEM_PRIVATE* ]]
done

echo "Nothing in the static library can clash with a program's own names."
diff /dev/null <(names --extern-only --defined-only "$static" | grep -Ev '^(idem_|DW\.ref\.)')

echo "The libraries never print, exit or change a signal's disposition."
diff /dev/null <(names --dynamic --undefined-only "$@" |
    grep -E '^(stdout|stderr|printf|puts|perror|exit|signal|sigaction)@')
