# shellcheck shell=bash
# shellcheck disable=SC2154 # store.sh sets them
# The part of store.sh that differs by store: settings, damage and failures.

# The argument is a command that gives every done record an unknown format.
forces_out_unreadable_record() {
    "$@" >/dev/null
    ctl 3 show "${order[@]}" doubtful
    says format
    ctl 3 forget "${order[@]}" doubtful
    ctl 0 forget "${order[@]}" doubtful --force
    ctl 1 show "${order[@]}" doubtful
}

sqlite_faults() {
    ctl 0 check --json
    json '.safe and (.findings | length > 0)'
    json '.findings[] | select(.setting == "version") | .value | startswith("3.")'
    forces_out_unreadable_record \
        sqlite3 "${IDEM_STORE#sqlite:}" 'UPDATE idem_records SET format = 99 WHERE state = 3'

    ctl 3 list "sqlite:$scratch/mistyped.db"
    [[ ! -e $scratch/mistyped.db ]] || fail "idemctl created a database"
}

# The pooler words a refused login in its own way.
pgbouncer_faults() {
    ctl 0 check
    psql -q "$IDEM_STORE" -c 'ALTER TABLE idem_records SET UNLOGGED'
    ctl 5 check
    prints '^RISK  table = unlogged$'
    psql -q "$IDEM_STORE" -c 'ALTER TABLE idem_records SET LOGGED'
    forces_out_unreadable_record \
        psql "$IDEM_STORE" -c 'UPDATE idem_records SET format = 99 WHERE state = 3'

    # An open transaction's claim can be neither seen nor taken.
    seed IDEM_OK hold held "! '$IDEMCTL' forget --force --command hold_key --key held"
    ctl 0 show --command hold_key --key held
    prints '^result +\{\}$'
    ctl 3 list "postgresql://nobody:hunter2@${IDEM_STORE#*@}"
}

postgresql_faults() {
    pgbouncer_faults
    says nobody
}

redis_faults() {
    local redis=(redis-cli -u "${IDEM_STORE%\?*}")
    ctl 5 check --json
    json '.findings[] | select(.setting == "appendonly") | has("risk")'
    "${redis[@]}" config set appendonly yes >/dev/null
    "${redis[@]}" config set appendfsync always >/dev/null
    while [[ $("${redis[@]}" info) =~ aof_rewrite_(in_progress|scheduled):1 ]]; do sleep 0.02; done
    ctl 0 check "${IDEM_STORE%\?*}"
    prints 'keep every acknowledged record'

    # A bus would refuse this server, and an operator must still see into it.
    "${redis[@]}" config set maxmemory 1gb >/dev/null
    "${redis[@]}" config set maxmemory-policy volatile-lru >/dev/null
    ctl 5 check
    prints '^RISK  maxmemory-policy = volatile-lru$'
    ctl 0 show "${order[@]}" doubtful

    local key
    key=$(sed -n 's/^id *//p' "$scratch/out" | tr a-f A-F | basenc -d --base16 | basenc --base64url)
    "${redis[@]}" set "idem:${key%==}" nonsense >/dev/null
    ctl 3 show "${order[@]}" doubtful
    ctl 0 forget "${order[@]}" doubtful --force
    ctl 1 show "${order[@]}" doubtful

    ctl 3 list "redis://nobody:hunter2@${IDEM_STORE#redis://}"
    "${redis[@]}" client pause 60000 >/dev/null
    ctl 3 list --json --timeout-ms 50
    [[ ! -s $scratch/out ]] || fail "a failed list printed something"
}

cluster_faults() {
    ctl 5 check --json
    json '[.findings[] | select(.setting | endswith(" appendonly"))] | length == 3'
}
