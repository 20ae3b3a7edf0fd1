#include "store/redis/commands.h"

#include "base/hex.h"
#include "store/redis/client/barrier.h"
#include "store/redis/index.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>

enum {
    SHARERS_MAX = 128,
    SHARED_BYTES_MAX = 65536,
    LOOK_AHEAD_MAX = 2 * SHARERS_MAX,
    STAGED_BYTES_MIN = 2048, /* Lua hashes every byte of a value; past this, a SET costs less */
    STAGE_LIFE_MS = 60000,
};

/*
 * Compare-and-swap, for many keys at once.
 *
 * KEYS: the records, no two alike; for 'move', then the keys where their values were staged. For
 *       any other action, the index may follow: new values with details join it, and others leave.
 * ARGV: the action, PX or PXAT, the expiry; then each record's expected start and new value.
 * Reply: nil if all were as expected; else the time, then each other's number, value and PTTL,
 *        which is -1 where a claim meets a done record, since a replay needs none.
 *
 * A full server refuses only a script's first write, so a RENAME that does nothing lets a record
 * that is already promised be written.
 */
static const char script[] =
    "local call, try, sub, keys, args = redis.call, redis.pcall, string.sub, KEYS, ARGV\n"
    "local action, unit, expiry, count = args[1], args[2], args[3], (#args - 3) / 2\n"
    "local found, others = call('MGET', unpack(keys, 1, count)), nil\n"
    "local index = action ~= 'move' and keys[count + 1]\n"
    "for i = 1, count do\n"
    "  local key, old, expected, new = keys[i], found[i], args[2 * i + 2], args[2 * i + 3]\n"
    "  local match\n"
    "  if expected ~= '' then match = old and sub(old, 1, #expected) == expected\n"
    "  else match = not old and action ~= 'read' and call('PTTL', key) == -2 end\n"
    "  if index and match and string.byte(new) == 2 then\n"
    "    if action == 'write' then try('RENAME', key, key) end\n"
    "    call('SADD', index, key)\n"
    "  end\n"
    "  if not match then\n"
    "    if not others then\n"
    "      local time = call('TIME')\n"
    "      others = { time[1] * 1000 + math.floor(time[2] / 1000) }\n"
    "    end\n"
    "    local n, replays = #others, action == 'claim' and old and sub(old, 1, 2) == '\\1D'\n"
    "    others[n + 1], others[n + 2], others[n + 3] = i, old, replays and -1 or call('PTTL', "
    "key)\n"
    "    if action == 'move' then call('DEL', keys[count + i]) end\n"
    "  elseif action == 'write' then\n"
    "    if try('SET', key, new, unit, expiry).err then\n"
    "      try('RENAME', key, key)\n"
    "      call('SET', key, new, unit, expiry)\n"
    "    end\n"
    "  elseif action == 'claim' then call('SET', key, new, unit, expiry)\n"
    "  elseif action == 'move' then\n"
    "    call('PEXPIRE', keys[count + i], expiry)\n"
    "    call('RENAME', keys[count + i], key)\n"
    "  elseif action == 'confirm' then\n"
    "    try('RENAME', key, key)\n"
    "    call('SETRANGE', key, 1, 'D')\n"
    "  else call('DEL', key) end\n"
    "  if index and match and string.byte(new) ~= 2 then try('SREM', index, key) end\n"
    "end\n"
    "return others\n";

static const char *const action_names[] = {
    [REDIS_READ] = "read",     [REDIS_CLAIM] = "claim",     [REDIS_WRITE] = "write",
    [REDIS_DELETE] = "delete", [REDIS_CONFIRM] = "confirm",
};

bool idem_redis_script_digest(char digest[41])
{
    unsigned char bytes[20];
    return EVP_Digest(script, sizeof script - 1, bytes, NULL, EVP_sha1(), NULL) == 1 &&
           idem_hex_write(digest, bytes, sizeof bytes);
}

static redis_form form_for(const redis_operation *operation, const redis_node *node)
{
    const redis_step *const step = &operation->step;
    if (step->indexes)
        return REDIS_SCRIPTED;
    if (step->action >= REDIS_GET || (step->action == REDIS_CLAIM && node->facts.set_nx_get))
        return REDIS_PLAIN;
    if (step->action != REDIS_WRITE || step->observed || operation->scripted)
        return REDIS_SCRIPTED;
    if (node->facts.set_ifeq)
        return REDIS_PLAIN;
    const bool stages = step->value.tail.size >= STAGED_BYTES_MIN && !operation->request.asking;
    const redis_store *const store = operation->store; /* a proxy may not heed the braces */
    return stages && (store->shares_scripts || store->config.client.topology == REDIS_CLUSTER)
               ? REDIS_STAGED
               : REDIS_SCRIPTED;
}

/* The script reads all its keys before it writes any, so none may come twice. */
static bool can_share(const redis_operation *first, const redis_operation *other)
{
    return first->op->kind == other->op->kind && first->step.action == other->step.action &&
           first->step.observed == other->step.observed &&
           first->step.indexes == other->step.indexes &&
           first->step.expiry_ms == other->step.expiry_ms && !other->earlier && !other->later;
}

/* Move the waiting operations that can share the first one's script call in behind it. */
static void gather(redis_operation *first, redis_node *node)
{
    size_t bytes = first->step.value.tail.size + first->step.value.details.size;
    redis_request *next = TAILQ_FIRST(&node->waiting);
    for (size_t seen = 0; next && seen < LOOK_AHEAD_MAX && first->request.sharers < SHARERS_MAX &&
                          bytes < SHARED_BYTES_MAX;
         seen++) {
        redis_request *const request = next;
        next = TAILQ_NEXT(request, place);
        redis_operation *const other = idem_redis_operation_of(request);
        if (request->methods != first->request.methods || !can_share(first, other) ||
            form_for(other, node) != first->form)
            continue;
        other->form = first->form;
        idem_redis_node_share(node, &first->request, request);
        bytes += other->step.value.tail.size + other->step.value.details.size;
    }
}

static redis_operation *next_sharer(const redis_operation *operation)
{
    return idem_redis_operation_of(TAILQ_NEXT(&operation->request, place));
}

static void put_value(redis_output *output, const redis_value *value)
{
    const idem_bytes pieces[] = { { value->head, value->head_size }, value->tail, value->details };
    idem_redis_put_joined(output, pieces, sizeof pieces / sizeof *pieces);
}

/* The braces put it in its record's slot. */
static void put_stage_key(redis_output *output, const redis_operation *operation)
{
    char key[REDIS_PREFIX_MAX + sizeof operation->key.text + sizeof "{}ffffffffffffffff"];
    snprintf(key, sizeof key, "%s{%.*s}%016" PRIx64, operation->store->config.prefix,
             (int)operation->key.size, operation->key.text, operation->op->owner);
    idem_redis_put_text(output, key);
}

static void put_expiry(redis_output *output, const redis_step *step)
{
    idem_redis_put_text(output, step->observed ? "PXAT" : "PX");
    idem_redis_put_number(output, step->expiry_ms);
}

static void write_script_call(const redis_operation *first, redis_node *node)
{
    redis_output *const output = &node->connection.output;
    const bool staged = first->form == REDIS_STAGED;
    const redis_operation *each;
    for (each = first; staged && each; each = next_sharer(each)) {
        idem_redis_put_command(output, 5);
        idem_redis_put_text(output, "SET");
        put_stage_key(output, each);
        put_value(output, &each->step.value);
        put_expiry(output, &(redis_step){ .expiry_ms = STAGE_LIFE_MS });
    }

    const size_t keys = (staged ? 2 : 1) * first->request.sharers + first->step.indexes;
    idem_redis_put_command(output, 6 + keys + 2 * first->request.sharers);
    idem_redis_put_text(output, node->has_script ? "EVALSHA" : "EVAL");
    idem_redis_put_text(output, node->has_script ? first->store->script_digest : script);
    node->has_script = true;
    idem_redis_put_number(output, keys);
    for (each = first; each; each = next_sharer(each))
        idem_redis_put_word(output, each->key.text, each->key.size);
    for (each = first; staged && each; each = next_sharer(each))
        put_stage_key(output, each);
    if (first->step.indexes)
        idem_redis_put_text(output, idem_redis_index_key(first->store, first->request.slot).text);

    idem_redis_put_text(output, staged ? "move" : action_names[first->step.action]);
    put_expiry(output, &first->step);
    for (each = first; each; each = next_sharer(each)) {
        idem_redis_put_word(output, each->step.expected.head, each->step.expected_size);
        if (staged)
            idem_redis_put_text(output, "");
        else
            put_value(output, &each->step.value);
    }
}

static void write_plain(const redis_operation *operation, redis_output *output)
{
    const redis_step *const step = &operation->step;
    const bool sets = step->action < REDIS_GET;
    idem_redis_put_command(output, sets ? 7 : 2);
    idem_redis_put_text(output, sets ? "SET" : step->action == REDIS_GET ? "GET" : "DEL");
    idem_redis_put_word(output, operation->key.text, operation->key.size);
    if (!sets)
        return;
    put_value(output, &step->value);
    if (step->action == REDIS_CLAIM) {
        idem_redis_put_text(output, "NX");
        idem_redis_put_text(output, "GET");
    } else {
        idem_redis_put_text(output, "IFEQ");
        put_value(output, &step->expected);
    }
    put_expiry(output, step);
}

void idem_redis_write_step(redis_request *request, redis_node *node)
{
    redis_operation *const first = idem_redis_operation_of(request);
    first->form = form_for(first, node);
    if (first->form != REDIS_PLAIN && first->store->shares_scripts && can_share(first, first))
        gather(first, node);
    if (first->op->kind == IDEM_OP_COMPLETE && first->step.action == REDIS_WRITE)
        for (redis_operation *each = first; each; each = next_sharer(each))
            idem_redis_value_mark(&each->step.value, !idem_redis_barrier_is_needed(node));
    if (first->form == REDIS_PLAIN)
        write_plain(first, &node->connection.output);
    else
        write_script_call(first, node);
}
