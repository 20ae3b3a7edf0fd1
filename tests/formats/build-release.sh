#!/usr/bin/env bash
# build-release.sh FOLDER: build service.c there with release 0.1, taken from this repository's history.
set -euo pipefail
commit=033dbe1
here=$(realpath "$(dirname "$0")")
mkdir -p "$1"
cd "$1"

if [[ ! -f build/build.ninja ]]; then
    git -C "$here" cat-file -e "$commit^{commit}" || {
        echo "Release 0.1 is commit $commit, which this clone lacks; try git fetch --unshallow." >&2
        exit 1
    }
    git -C "$here/../.." archive "$commit" | tar -x
    meson setup build -Dbuildtype=plain -Dauto_features=enabled -Dkafka=disabled -Dmicrohttpd=disabled
fi
ninja -C build codegen/idem-gen runtime/libidem.a runtime/http/libidem-http.a

read -ra flags < <(pkg-config --cflags --libs libcrypto libssl hiredis sqlite3 libpq)
read -ra msgpack < <(pkg-config --libs msgpack-c 2>/dev/null || pkg-config --libs msgpack)
cp "$here"/service.[ch] .
build/codegen/idem-gen -o service service.h -- -Iinclude
cc -Iinclude -o service service.c service.idem.c build/runtime/{http/libidem-http.a,libidem.a} \
    -pthread -lm "${flags[@]}" "${msgpack[@]}"
