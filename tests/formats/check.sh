#!/usr/bin/env bash
# check.sh OLD NEW: two builds of service.c share the store in IDEM_TEST_URL, which must be empty.
set -euo pipefail
declare -A programs=([old]=$1 [new]=$2)
url=$IDEM_TEST_URL
declare -A urls=([old]=${url%\?durability=relaxed} [new]=$url) # 0.1 asked less of a Redis
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
checks=0 said=

fail() {
    printf '%s\nbut it printed:\n%s\n' "line ${BASH_LINENO[-2]}: $1" "$said" >&2
    exit 1
}

# ask BUILD ARG...: leave what it prints in $said.
ask() {
    said=$("${programs[$1]}" "${urls[$1]}" "${@:2}" </dev/null)
}

# expect PATTERN BUILD ARG...: all that it prints must match the glob.
expect() {
    ask "${@:2}"
    # shellcheck disable=SC2053 # it is a pattern
    [[ $said == $1 ]] || fail "'${*:2}' should print '$1'"
    ((++checks))
}

# replays WRITER READER KIND KEY HOW: the reader gives the writer's answer, whole, with no run.
replays() {
    expect 'ran *' "$1" "${@:3}"
    local answer=${said#*$'\n'}
    ask "$2" "$3" "$4"
    [[ $said == "$answer" ]] || fail "'${*:2}' should replay '$answer'"
    ((++checks))
}

# crash WRITER READER KIND KEY: set $derived_key, and ask until the lease has lapsed.
crash() {
    expect "ran $4 attempt 1 *" "$1" "$3" "$4" crash
    derived_key=${said##* }
    for ((tries = 0; tries < 300; tries++)); do
        ask "$2" "$3" "$4"
        [[ $said == IDEM_ERR_IN_PROGRESS* ]] || return 0
        sleep 0.1
    done
}

# start NAME BUILD ARG...: run it beside the rest. Its input ends once $scratch/go exists.
start() {
    : >"$scratch/$1"
    until [[ -e $scratch/go || ! -e $scratch ]]; do sleep 0.02; done |
        "${programs[$2]}" "${urls[$2]}" "${@:3}" >"$scratch/$1" &
}

finish() {
    touch "$scratch/go"
    wait
    rm "$scratch/go"
}

# The writer is the first to open the store, and is in a handler while the reader does.
meets_running_handler() {
    start held "$1" plain "held-$1" hold
    for ((tries = 0; tries < 600; tries++)); do
        [[ ! -s $scratch/held ]] || break
        sleep 0.05
    done
    expect 'IDEM_ERR_IN_PROGRESS *' "$2" plain "held-$1"
    expect '' new recover all
    finish
    expect "IDEM_OK by $1 *" "$2" plain "held-$1"
}

# reads_records WRITER READER HEX: the last is the start of a UUID.
reads_records() {
    local writer=$1 reader=$2
    replays "$writer" "$reader" plain "result-$writer" ok
    expect "IDEM_OK by $writer * 1500 1 \[café 2.5\] \[ -0.125\]" "$reader" plain "result-$writer"
    expect 'IDEM_ERR_KEY_REUSED *' "$reader" plain "result-$writer" ok 9900
    replays "$writer" "$reader" plain "rejection-$writer" reject
    replays "$writer" "$reader" plain "$3-aaaa-4bbb-8ccc-dddddddddddd" ok
    replays "$writer" "$reader" http "request-$writer" ok
    expect "201 at /payments/1 $writer" "$reader" http "request-$writer"
    expect '422 *' "$reader" http "request-$writer" ok 9900
    replays "$writer" "$reader" event "message-$writer" ok
    expect '1 handled' "$reader" event "message-$writer"
    [[ $url == redis* ]] || replays "$writer" "$reader" transactional "booked-$writer" ok

    expect 'ran *' "$writer" plain "doubt-$writer" abandon
    expect 'IDEM_ERR_ABANDONED *' "$reader" plain "doubt-$writer"
    crash "$writer" "$reader" plain "crash-$writer"
    expect 'IDEM_ERR_ABANDONED *' "$reader" plain "crash-$writer"
    crash "$writer" "$reader" rerun "crash-$writer"
    [[ $said == "ran crash-$writer attempt 2 $derived_key"* ]] || fail "a rerun keeps its derived key"
    expect "IDEM_OK by $reader $derived_key *" "$writer" rerun "crash-$writer"
}

runs_each_key_once() {
    start old old race key
    start new new race key
    sleep 0.5
    finish
    said=$(cat "$scratch"/{old,new} | grep -c '^ran ')
    [[ $said == 200 ]] || fail "200 keys should run once each"
    said=$(diff <(grep -v '^ran ' "$scratch/old") <(grep '^IDEM_OK' "$scratch/new")) ||
        fail "both builds should give the same results"
    ((++checks))
}

keeps_uuids_with_capitals() {
    replays old new plain 11111111-AAAA-4BBB-8CCC-DDDDDDDDDDDD ok
    expect 'ran *' new plain 22222222-AAAA-4BBB-8CCC-DDDDDDDDDDDD
    expect 'IDEM_ERR_IN_PROGRESS *' old plain 22222222-AAAA-4BBB-8CCC-DDDDDDDDDDDD
}

# These messages have new ids. Each `unnamed` is in the same place, with a timestamp of its own.
keeps_event_records() {
    replays old new unnamed first ok
    expect 'ran *' new unnamed second
    replays old new topics before ok
    expect 'ran *' new topics before ok 9900
    replays old new topics 33333333-AAAA-4BBB-8CCC-DDDDDDDDDDDD ok
    replays new new topics after ok
    expect '0 handled' old topics after once

    expect 'ran *' old topics crashed crash
    derived_key=${said##* }
    expect "ran event attempt 2 $derived_key*" new topics crashed
}

# The old build need not understand what is new, but must never run such a key again.
adopts_new_features() {
    replays old new durable before ok
    replays new old durable after ok
    replays new old plain result-with-headers ok
    replays new new plain rejection-with-headers reject
    expect 'IDEM_ERR_UNREPLAYABLE *' old plain rejection-with-headers
    crash old new durable older
    [[ $said == "ran older attempt 2 $derived_key"* ]] || fail "a retry takes over a record of 0.1"

    expect 'ran *' new durable lost abandon
    expect 'IDEM_ERR_@(ABANDONED|STORE) *' old durable lost
    expect 'ran lost attempt 2 *' new recover all
    expect 'IDEM_OK by new *' old durable lost

    local -x SEAL_KEYS=00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff
    replays old new plain unsealed ok
    expect 'ran *' new plain sealed
    expect 'IDEM_ERR_UNREPLAYABLE *' old plain sealed
}

meets_running_handler old new
reads_records old new 0000000a
runs_each_key_once
keeps_uuids_with_capitals
keeps_event_records
adopts_new_features

# Now in tables that the new build has made.
[[ $url == redis* ]] || urls=([old]="$url?table=newer" [new]="$url?table=newer")
meets_running_handler new old
reads_records new old 0000000b
echo "${url%%:*}: $checks checks passed"
