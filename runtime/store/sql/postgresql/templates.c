#include "store/sql/postgresql/templates.h"

#include "store/sql/postgresql/dial.h"

/* As it searches for nothing, serializable transactions on other keys do not conflict. */
#define FINISH \
    "INSERT INTO {table} AS r (id, state, attempt, owner, expires_at_ms, claimed_at_ms, " \
    "  lease_until_ms, fingerprint, name, outcome) " \
    "SELECT $id, $state, $attempt, $owner, now + $expires_at_ms, now, now, $fingerprint, " \
    "  $name, $outcome FROM {clock} WHERE {finishing} " \
    "ON CONFLICT (id) DO UPDATE SET state = $state, expires_at_ms = excluded.expires_at_ms, " \
    "  lease_until_ms = excluded.lease_until_ms, name = $name, " \
    "  outcome = CASE WHEN $state = 3 OR r.outcome = '' THEN $outcome ELSE r.outcome END"

/* With no `$lock`, there is no turn to take. */
#define HAS_TURN \
    "NOT EXISTS (SELECT FROM generate_series(0, $seconds) AS second WHERE CASE WHEN $lock <> 0 " \
    "THEN NOT pg_try_advisory_xact_lock(" \
    "  $lock + second + floor(date_part('epoch', now()))::bigint) END)"

/* A page of the outbox, around its `blocked` column and its condition. Large messages end it. */
#define PAGE_SELECT \
    "SELECT * FROM (SELECT position, key, token, " \
    "  (date_part('epoch', statement_timestamp() - emitted_at) * 1000)::bigint, "
#define PAGE_WHERE \
    ", joined, cause, message, " \
    "  sum(length(message)) OVER (ORDER BY queue, position ROWS UNBOUNDED PRECEDING) AS bytes " \
    "  FROM {outbox} AS r WHERE name_space = $space AND " HAS_TURN " AND "
#define PAGE_END \
    " ORDER BY queue, position LIMIT $limit) AS page WHERE bytes - length(message) < 16777216"
_Static_assert(IDEM_SQL_PAGE_BYTES == 16777216, "PAGE_END has the number");

#define SAME_ROW \
    "(r.name_space, r.queue, r.position, r.token) = (a.name_space, a.queue, a.position, a.token) " \
    "AND (SELECT " IDEM_PG_RELAXED ")"

/*
 * $name is an argument. {table} and {outbox} are the store's; {clock} has one row, whose `now` is
 * the server's time; and {durable} is true, and in a direct session settles whether the commit
 * waits for the disk. {finishing} does that after a handler, which may have changed any setting.
 *
 * No write waits for an open transaction: that holds its key's advisory lock alone, while plain
 * writes share it. Unless the row was read first, the times in the arguments count from now.
 */
const char *const idem_pg_templates[IDEM_PG_STATEMENTS] = {
    [IDEM_PG_READ] =
        "SELECT id, statement_timestamp(), format, state, attempt, owner, expires_at_ms, "
        "claimed_at_ms, lease_until_ms, fingerprint, name, outcome FROM {table} WHERE id = $id",
    [IDEM_PG_READ_MANY] =
        "SELECT id, statement_timestamp(), format, state, attempt, owner, expires_at_ms, "
        "claimed_at_ms, lease_until_ms, fingerprint, name, outcome FROM {table} "
        "WHERE id = ANY ($id)",
    [IDEM_PG_CLAIM] =
        "WITH found AS (SELECT id, statement_timestamp(), format, state, attempt, owner, "
        "  expires_at_ms, claimed_at_ms, lease_until_ms, fingerprint, name, outcome FROM {table} "
        "  WHERE id = $id), "
        "made AS (INSERT INTO {table} (id, state, attempt, owner, expires_at_ms, claimed_at_ms, "
        "  lease_until_ms, fingerprint, name, outcome) "
        "  SELECT $id, $state, $attempt, $owner, now + $expires_at_ms, now, now + $lease_until_ms, "
        "  $fingerprint, $name, $outcome FROM {clock} WHERE CASE WHEN EXISTS (TABLE found) THEN "
        "false "
        "  ELSE pg_try_advisory_xact_lock_shared($lock) AND {durable} END "
        "  ON CONFLICT (id) DO NOTHING RETURNING id, statement_timestamp()) "
        "TABLE found UNION ALL "
        "SELECT *, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM made",
    /*
     * The claim of a transaction, where reading a key that is not there would make serializable
     * ones conflict; and of a shared session, which plans this in a third of the time.
     */
    [IDEM_PG_BLIND_CLAIM] =
        "INSERT INTO {table} (id, state, attempt, owner, expires_at_ms, claimed_at_ms, "
        "  lease_until_ms, fingerprint, name, outcome) "
        "SELECT $id, $state, $attempt, $owner, now + $expires_at_ms, now, now + $lease_until_ms, "
        "  $fingerprint, $name, $outcome FROM {clock} "
        "WHERE CASE WHEN $exclusive = 1 THEN pg_try_advisory_xact_lock($lock) "
        "  ELSE pg_try_advisory_xact_lock_shared($lock) END "
        "ON CONFLICT (id) DO NOTHING RETURNING id, statement_timestamp()",
    [IDEM_PG_CLAIM_MANY] =
        "INSERT INTO {table} (id, state, attempt, owner, expires_at_ms, claimed_at_ms, "
        "  lease_until_ms, fingerprint, name, outcome) "
        "SELECT id, 1, 1, owner, now + life_ms, now, now + lease_ms, fingerprint, name, "
        "  outcome FROM {clock}, unnest($id, $lock, $owner, $expires_at_ms, $lease_until_ms, "
        "  $fingerprint, $name, $outcome) "
        "  AS a (id, lock, owner, life_ms, lease_ms, fingerprint, name, outcome) "
        "WHERE CASE WHEN EXISTS (SELECT FROM {table} AS r WHERE r.id = a.id OFFSET 0) THEN false "
        "  ELSE pg_try_advisory_xact_lock_shared(lock) AND {durable} END "
        "ON CONFLICT (id) DO NOTHING RETURNING id, statement_timestamp()",
    [IDEM_PG_COMPLETE] =
        "UPDATE {table} SET state = 3, expires_at_ms = now + $expires_at_ms, lease_until_ms = now, "
        "  fingerprint = $fingerprint, name = '', outcome = $outcome FROM {clock} "
        "WHERE id = $id AND CASE WHEN (format, state, owner) = (1, 1, $owner) "
        "  AND expires_at_ms > now THEN pg_try_advisory_xact_lock_shared($lock) AND {durable} END "
        "RETURNING id",
    [IDEM_PG_COMPLETE_MANY] =
        "UPDATE {table} AS r SET state = 3, expires_at_ms = now + life_ms, lease_until_ms = now, "
        "  fingerprint = a.fingerprint, name = '', outcome = a.outcome "
        "FROM {clock}, unnest($id, $lock, $owner, $expires_at_ms, $fingerprint, $outcome) "
        "  AS a (id, lock, owner, life_ms, fingerprint, outcome) "
        "WHERE r.id = a.id AND CASE WHEN (format, state, r.owner) = (1, 1, a.owner) "
        "  AND expires_at_ms > now THEN pg_try_advisory_xact_lock_shared(lock) AND {durable} END "
        "RETURNING r.id",
    [IDEM_PG_LOCK] = "SELECT WHERE CASE WHEN $exclusive = 1 THEN pg_try_advisory_xact_lock($lock) "
                     "ELSE pg_try_advisory_xact_lock_shared($lock) END",
    [IDEM_PG_REPLACE] =
        "UPDATE {table} SET format = 1, state = $state, attempt = $attempt, owner = $owner, "
        "  expires_at_ms = $expires_at_ms, claimed_at_ms = $claimed_at_ms, name = $name, "
        "  lease_until_ms = $lease_until_ms, fingerprint = $fingerprint, outcome = $outcome "
        "WHERE (id, state, owner, expires_at_ms) = ($id, $seen_state, $seen_owner, "
        "  $seen_expires_at_ms) AND CASE WHEN $exclusive = 1 THEN pg_try_advisory_xact_lock($lock) "
        "  ELSE pg_try_advisory_xact_lock_shared($lock) AND {durable} END RETURNING id",
    [IDEM_PG_DELETE] =
        "DELETE FROM {table} WHERE (id, state, owner, expires_at_ms) = ($id, $seen_state, "
        "  $seen_owner, $seen_expires_at_ms) "
        "AND pg_try_advisory_xact_lock_shared($lock) AND {durable} RETURNING id",
    /* The handler's queries are planned as usual, and a client that hangs does not keep its key. */
    [IDEM_PG_BEFORE_HANDLER] =
        "SELECT set_config('enable_seqscan', NULL, true), "
        "CASE current_setting('idle_in_transaction_session_timeout') "
        "WHEN '0' THEN set_config('idle_in_transaction_session_timeout', '1h', true) END",
    [IDEM_PG_FINISH] = FINISH,
    /* Once the standby has this, it has all before. Only a commit that has written waits for it. */
    [IDEM_PG_CONFIRM] =
        "INSERT INTO {table} (id, state, attempt, owner, expires_at_ms, claimed_at_ms, "
        "  lease_until_ms, fingerprint, name, outcome) "
        "SELECT id, 3, 1, 0, 0, 0, 0, id, '', '' FROM uuid_send(gen_random_uuid()) AS id "
        "WHERE {durable}",
    [IDEM_PG_PURGE] = "DELETE FROM {table} WHERE id = ANY (ARRAY(SELECT id FROM {table} "
                      "WHERE expires_at_ms <= (SELECT now FROM {clock} WHERE " IDEM_PG_RELAXED ") "
                      "ORDER BY expires_at_ms LIMIT $limit FOR UPDATE SKIP LOCKED))",
    /* The unfinished rows of a page, and its last. Details of `$limit` bytes in all end it early.
     */
    [IDEM_PG_PAGE] =
        "WITH rows AS (SELECT id, statement_timestamp() AS now, format, state, attempt, owner, "
        "  expires_at_ms, claimed_at_ms, lease_until_ms, fingerprint, name, "
        "  CASE WHEN state <> 3 THEN outcome ELSE '' END AS details FROM {table} "
        "  WHERE id > $id ORDER BY id LIMIT 1000), "
        "page AS (SELECT * FROM (SELECT *, sum(length(details)) OVER (ORDER BY id) AS bytes "
        "  FROM rows) AS summed WHERE bytes - length(details) < $limit) "
        "SELECT * FROM page "
        "WHERE state <> 3 OR id = (SELECT id FROM page ORDER BY id DESC LIMIT 1) ORDER BY id",
    /* No other index has this order, so no plan can go through the finished rows. */
    [IDEM_PG_PAGE_RECOVERABLE] =
        "SELECT id, statement_timestamp(), format, state, attempt, owner, expires_at_ms, "
        "  claimed_at_ms, lease_until_ms, fingerprint, name, substring(outcome FOR 48) "
        "FROM {table} WHERE state <> 3 AND outcome <> '' AND (fingerprint, id) > ($fingerprint, "
        "$id) ORDER BY fingerprint, id LIMIT 1000",

    /* Only the relay that has the turn reads, and after it has got that. */
    [IDEM_PG_READ_READY] = PAGE_SELECT
    "(SELECT queue FROM {outbox} WHERE name_space = $space ORDER BY queue DESC LIMIT 1) > 0 "
    "AND (SELECT true FROM {outbox} WHERE name_space = $space AND queue = r.key "
    "  ORDER BY position DESC LIMIT 1) IS NOT NULL" PAGE_WHERE
    "queue = 0 AND position > $position" PAGE_END,
    [IDEM_PG_READ_HELD] =
        PAGE_SELECT "false" PAGE_WHERE "(queue, position) > ($key, $position)" PAGE_END,
    [IDEM_PG_DELETE_MANY] =
        "DELETE FROM {outbox} AS r USING unnest($space, $key, $position, $token) "
        "  AS a (name_space, queue, position, token) WHERE " SAME_ROW,
    [IDEM_PG_HOLD_MANY] = "UPDATE {outbox} AS r SET queue = key, cause = a.cause "
                          "FROM unnest($space, $key, $position, $token, $message) "
                          "  AS a (name_space, queue, position, token, cause) WHERE " SAME_ROW,
    [IDEM_PG_COUNT_OUTBOX] =
        "SELECT count(*) FILTER (WHERE own), count(*) FILTER (WHERE own AND queue <> 0), "
        "  (date_part('epoch', now() - min(emitted_at) FILTER (WHERE own)) * 1000)::bigint, "
        "  count(*) FILTER (WHERE NOT own) "
        "FROM (SELECT name_space = $space AS own, queue, emitted_at FROM {outbox}) AS r",
    [IDEM_PG_CHECK_DEFERRED] = "SET CONSTRAINTS ALL IMMEDIATE",
    /* A row gets its position once its key is locked, and the lock lasts until the commit shows. */
    [IDEM_PG_FINISH_AND_EMIT] =
        "WITH finished AS (" FINISH ") INSERT INTO {outbox} (name_space, key, token, message) "
        "SELECT $space, $key, $token, $message WHERE pg_advisory_xact_lock($lock) IS NOT NULL",
    [IDEM_PG_EMIT_MANY] = "INSERT INTO {outbox} (name_space, key, token, message) "
                          "SELECT * FROM unnest($space, $key, $token, $message) "
                          "WHERE (SELECT count(pg_advisory_xact_lock(lock)) "
                          "  FROM (SELECT DISTINCT unnest($lock) ORDER BY 1) AS sorted (lock)) > 0",
    [IDEM_PG_EMIT_JOINED_MANY] =
        "INSERT INTO {outbox} (name_space, key, token, message, commit_lock, joined) "
        "SELECT *, true FROM unnest($space, $key, $token, $message, $lock)",
    /* The server ends a hung relay's session. */
    [IDEM_PG_TAKE_TURN] =
        "SELECT " HAS_TURN ", " IDEM_PG_IS_SYNCHRONOUS ", "
        "  pg_relation_filenode($text::regclass)::bigint, pg_postmaster_start_time(), "
        "  set_config('client_min_messages', 'warning', true), "
        "  set_config('idle_in_transaction_session_timeout', ($seconds + 2) || 's', true)",
    /* Transactions that may be adding rows; and whether one is among `$message`, or is prepared. */
    [IDEM_PG_FIND_WRITERS] =
        "SELECT string_agg(virtualtransaction, ' '), bool_or(pid IS NULL OR virtualtransaction = "
        "  ANY (string_to_array(encode($message, 'escape'), ' '))) "
        "FROM pg_locks WHERE relation = $text::regclass AND mode = 'RowExclusiveLock'",
};
