#include "store/redis/commands.h"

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
 * KEYS: the records, no two alike; for 'move', then the keys where their values were staged.
 * ARGV: the action, PX or PXAT, the expiry; then each record's expected start and new value.
 * Reply: nil if all were as expected; else the time, then each other's number, value and PTTL.
 *
 * A full server refuses only a script's first write, so a RENAME that does nothing lets a record
 * that is already promised be written.
 */
static const char script[] =
    "local call, try, sub, keys, args = redis.call, redis.pcall, string.sub, KEYS, ARGV\n"
    "local action, unit, expiry, count = args[1], args[2], args[3], (#args - 3) / 2\n"
    "local found, others = call('MGET', unpack(keys, 1, count)), nil\n"
    "for i = 1, count do\n"
    "  local key, old, expected, new = keys[i], found[i], args[2 * i + 2], args[2 * i + 3]\n"
    "  local match\n"
    "  if expected ~= '' then match = old and sub(old, 1, #expected) == expected\n"
    "  else match = not old and action ~= 'read' and call('PTTL', key) == -2 end\n"
    "  if not match then\n"
    "    if not others then\n"
    "      local time = call('TIME')\n"
    "      others = { time[1] * 1000 + math.floor(time[2] / 1000) }\n"
    "    end\n"
    "    local n = #others\n"
    "    others[n + 1], others[n + 2], others[n + 3] = i, old, call('PTTL', key)\n"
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
    "  elseif action == 'delete' then call('DEL', key)\n"
    "  else call('PEXPIREAT', key, expiry) end\n"
    "end\n"
    "return others\n";

static const char *const action_names[] = {
    [REDIS_READ] = "read",     [REDIS_CLAIM] = "claim", [REDIS_WRITE] = "write",
    [REDIS_DELETE] = "delete", [REDIS_TOUCH] = "touch",
};

bool idem_redis_script_digest(char digest[41])
{
    unsigned char bytes[20];
    if (EVP_Digest(script, sizeof script - 1, bytes, NULL, EVP_sha1(), NULL) != 1)
        return false;
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(digest + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

static redis_form form_for(const redis_link *link, const redis_request *request)
{
    const redis_step *const step = &request->step;
    if (step->action > REDIS_TOUCH || (step->action == REDIS_CLAIM && link->facts.set_nx_get))
        return REDIS_PLAIN;
    if (step->action != REDIS_WRITE || step->observed || request->scripted)
        return REDIS_SCRIPTED;
    if (link->facts.set_ifeq)
        return REDIS_PLAIN;
    return step->value.tail.size >= STAGED_BYTES_MIN && !request->asking ? REDIS_STAGED
                                                                         : REDIS_SCRIPTED;
}

static bool can_share(const redis_link *link, const redis_request *request)
{
    if (idem_redis_request_awaits(request))
        return true;
    /* The script reads all its keys before it writes any, so none may come twice. */
    return request->form != REDIS_PLAIN && link->store->config.topology != REDIS_CLUSTER &&
           !request->earlier && !request->later;
}

static bool is_alike(const redis_request *a, const redis_request *b)
{
    return a->step.action == b->step.action && a->form == b->form &&
           a->step.observed == b->step.observed && a->step.expiry_ms == b->step.expiry_ms;
}

/* Move the waiting requests that can share the first one's command in behind it. */
static void gather(redis_link *link, redis_request *first)
{
    size_t bytes = first->step.value.tail.size;
    redis_request *next = TAILQ_FIRST(&link->waiting);
    for (size_t seen = 0;
         next && seen < LOOK_AHEAD_MAX && first->sharers < SHARERS_MAX && bytes < SHARED_BYTES_MAX;
         seen++) {
        redis_request *const request = next;
        next = TAILQ_NEXT(request, place);
        request->form = form_for(link, request);
        if (!is_alike(first, request) || !can_share(link, request))
            continue;
        idem_redis_request_move(request, &link->sent, link);
        first->sharers++;
        bytes += request->step.value.tail.size;
    }
}

static void put_key(redis_output *output, const redis_request *request)
{
    idem_redis_put_word(output, request->key.text, request->key.size);
}

/* The braces put it in its record's slot. */
static void put_stage_key(redis_link *link, const redis_request *request)
{
    char key[REDIS_PREFIX_MAX + sizeof request->key.text + sizeof "{}ffffffffffffffff"];
    snprintf(key, sizeof key, "%s{%.*s}%016" PRIx64, link->store->config.prefix,
             (int)request->key.size, request->key.text, request->op->owner);
    idem_redis_put_text(&link->output, key);
}

static const char *unit_of(const redis_step *step)
{
    return step->observed ? "PXAT" : "PX";
}

static void write_stages(redis_link *link, redis_request *first)
{
    redis_output *const output = &link->output;
    for (const redis_request *request = first; request; request = TAILQ_NEXT(request, place)) {
        idem_redis_put_command(output, 5);
        idem_redis_put_text(output, "SET");
        put_stage_key(link, request);
        idem_redis_put_value(output, &request->step.value);
        idem_redis_put_text(output, "PX");
        idem_redis_put_number(output, STAGE_LIFE_MS);
        first->replies_to_skip++;
    }
}

static void write_script_call(redis_link *link, const redis_request *first)
{
    redis_output *const output = &link->output;
    const bool staged = first->form == REDIS_STAGED;
    const size_t keys = staged ? 2 * first->sharers : first->sharers;
    idem_redis_put_command(output, 6 + keys + 2 * first->sharers);
    idem_redis_put_text(output, link->has_script ? "EVALSHA" : "EVAL");
    idem_redis_put_text(output, link->has_script ? link->store->script_digest : script);
    link->has_script = true;

    const redis_request *request;
    idem_redis_put_number(output, keys);
    for (request = first; request; request = TAILQ_NEXT(request, place))
        put_key(output, request);
    for (request = first; staged && request; request = TAILQ_NEXT(request, place))
        put_stage_key(link, request);

    idem_redis_put_text(output, staged ? "move" : action_names[first->step.action]);
    idem_redis_put_text(output, unit_of(&first->step));
    idem_redis_put_number(output, first->step.expiry_ms);
    for (request = first; request; request = TAILQ_NEXT(request, place)) {
        idem_redis_put_word(output, request->step.expected.head, request->step.expected_size);
        if (staged)
            idem_redis_put_text(output, "");
        else
            idem_redis_put_value(output, &request->step.value);
    }
}

static void write_conditional_set(redis_output *output, const redis_request *request)
{
    const redis_step *const step = &request->step;
    idem_redis_put_command(output, 7);
    idem_redis_put_text(output, "SET");
    put_key(output, request);
    idem_redis_put_value(output, &step->value);
    if (step->action == REDIS_CLAIM) {
        idem_redis_put_text(output, "NX");
        idem_redis_put_text(output, "GET");
    } else {
        idem_redis_put_text(output, "IFEQ");
        idem_redis_put_value(output, &step->expected);
    }
    idem_redis_put_text(output, unit_of(step));
    idem_redis_put_number(output, step->expiry_ms);
}

static void write_wait(redis_link *link, const redis_request *first, int64_t now_ms)
{
    redis_output *const output = &link->output;
    const bool aof = first->step.action == REDIS_AWAIT_AOF;
    idem_redis_put_command(output, aof ? 4 : 3);
    idem_redis_put_text(output, aof ? "WAITAOF" : "WAIT");
    idem_redis_put_number(output, aof ? 1 : link->store->config.wait_replicas);
    if (aof)
        idem_redis_put_number(output, 0);
    /* Time is left for the answer to come back. 0 would mean for ever. */
    const int64_t limit_ms = (first->deadline_ms - now_ms) / 4 * 3;
    idem_redis_put_number(output, limit_ms > 0 ? (uint64_t)limit_ms : 1);
}

static void write_plain(redis_link *link, const redis_request *request, int64_t now_ms)
{
    redis_output *const output = &link->output;
    switch (request->step.action) {
    case REDIS_ERASE:
        idem_redis_put_command(output, 2);
        idem_redis_put_text(output, "DEL");
        put_key(output, request);
        break;
    case REDIS_GLANCE:
        idem_redis_put_command(output, 4);
        idem_redis_put_text(output, "GETRANGE");
        put_key(output, request);
        idem_redis_put_number(output, 0);
        idem_redis_put_number(output, 1);
        break;
    case REDIS_AWAIT_AOF:
    case REDIS_AWAIT_REPLICAS:
        write_wait(link, request, now_ms);
        break;
    case REDIS_ERRAND:
        idem_redis_put_words(output, request->errand->words);
        break;
    default:
        write_conditional_set(output, request);
    }
}

void idem_redis_write_command(redis_link *link, int64_t now_ms)
{
    redis_request *const first = TAILQ_FIRST(&link->waiting);
    idem_redis_request_move(first, &link->sent, link);
    first->form = form_for(link, first);
    first->sharers = 1;
    first->replies_to_skip = first->asking;
    if (can_share(link, first))
        gather(link, first);

    first->follows_greeting = idem_redis_greeting_repeat(link, now_ms);
    if (first->asking)
        idem_redis_put_words(&link->output, (const char *[]){ "ASKING", NULL });
    if (first->form == REDIS_STAGED)
        write_stages(link, first);
    if (first->form == REDIS_PLAIN)
        write_plain(link, first, now_ms);
    else
        write_script_call(link, first);
    first->asking = false;
}
