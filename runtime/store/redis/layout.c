#include "store/redis/layout.h"

#include "store/redis/client/routes.h"

#include <endian.h>
#include <string.h>

enum {
    FORMAT_AT = 0,
    STATE_AT = 1,
    ATTEMPT_AT = 2,
    OWNER_AT = 6,
    FINGERPRINT_AT = REDIS_OWNER_BYTES,
    OUTCOME_AT = 30,
    /* Only the key's expiry is on Redis's clock, so other times are counted back from it. */
    LEASE_END_AT = OUTCOME_AT,
    CLAIM_TIME_AT = 38,
    NAME_AT = REDIS_HEAD_MAX,
};

static const int64_t span_max_ms = INT64_C(1) << 61;
static const int64_t forever_ms = INT64_C(1) << 52;

static const char base64url[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

void idem_redis_key_write(redis_key *key, const char *prefix, const idem_digest *id)
{
    char *out = stpcpy(key->text, prefix);
    const unsigned char *in = id->bytes;
    for (; in + 3 <= id->bytes + sizeof id->bytes; in += 3) {
        const unsigned bits = (unsigned)in[0] << 16 | (unsigned)in[1] << 8 | in[2];
        *out++ = base64url[bits >> 18];
        *out++ = base64url[bits >> 12 & 63];
        *out++ = base64url[bits >> 6 & 63];
        *out++ = base64url[bits & 63];
    }
    *out++ = base64url[*in >> 2];
    *out++ = base64url[(*in & 3) << 4];
    key->size = (size_t)(out - key->text);
}

bool idem_redis_key_read(const char *prefix, idem_bytes text, idem_digest *id)
{
    const size_t start = strlen(prefix);
    if (text.size != start + REDIS_ID_LENGTH || memcmp(text.data, prefix, start) != 0)
        return false;
    unsigned char *out = id->bytes;
    unsigned bits = 0;
    unsigned held = 0;
    for (size_t i = start; i < text.size; i++) {
        const char *const digit = memchr(base64url, text.data[i], sizeof base64url - 1);
        if (!digit)
            return false;
        bits = bits << 6 | (unsigned)(digit - base64url);
        held += 6;
        if (held >= 8) {
            held -= 8;
            *out++ = (unsigned char)(bits >> held);
            bits &= (1U << held) - 1;
        }
    }
    return bits == 0;
}

unsigned idem_redis_key_slot(const redis_key *key)
{
    return idem_redis_slot((idem_bytes){ (const unsigned char *)key->text, key->size });
}

static void put_64(unsigned char *at, uint64_t number)
{
    number = htobe64(number);
    memcpy(at, &number, sizeof number);
}

static uint64_t get_64(const unsigned char *at)
{
    uint64_t number;
    memcpy(&number, at, sizeof number);
    return be64toh(number);
}

enum { UNCONFIRMED = 'U' };   /* done, too */
enum { DETAILED_FORMAT = 2 }; /* of an unfinished record, whose details follow its name */

static const unsigned char state_letters[] = {
    [IDEM_RECORD_PENDING] = 'P',
    [IDEM_RECORD_ABANDONED] = 'A',
    [IDEM_RECORD_DONE] = 'D',
};

void idem_redis_value_write(redis_value *value, const idem_record *record)
{
    unsigned char *const head = value->head;
    const uint32_t attempt = htobe32(record->attempt);
    head[FORMAT_AT] = IDEM_RECORD_FORMAT;
    value->details = (idem_bytes){ 0 };
    head[STATE_AT] = state_letters[record->state];
    memcpy(head + ATTEMPT_AT, &attempt, sizeof attempt);
    put_64(head + OWNER_AT, record->owner);
    memcpy(head + FINGERPRINT_AT, &record->fingerprint, sizeof record->fingerprint);
    if (record->state == IDEM_RECORD_DONE) {
        value->head_size = OUTCOME_AT;
        value->tail = record->outcome;
        return;
    }
    put_64(head + LEASE_END_AT, (uint64_t)(record->expires_at_ms - record->lease_until_ms));
    put_64(head + CLAIM_TIME_AT, (uint64_t)(record->expires_at_ms - record->claimed_at_ms));
    const char *const name = record->name ? record->name : "";
    value->details = record->outcome;
    if (record->outcome.size > 0)
        head[FORMAT_AT] = DETAILED_FORMAT;
    value->head_size = NAME_AT;
    value->tail = (idem_bytes){ (const unsigned char *)name, strlen(name) + 1 };
}

bool idem_redis_value_is_done(idem_bytes value)
{
    return value.size > STATE_AT && value.data[FORMAT_AT] == IDEM_RECORD_FORMAT &&
           (value.data[STATE_AT] == state_letters[IDEM_RECORD_DONE] ||
            value.data[STATE_AT] == UNCONFIRMED);
}

bool idem_redis_value_has_details(idem_bytes value)
{
    return value.size > STATE_AT && value.data[FORMAT_AT] == DETAILED_FORMAT &&
           memchr(state_letters + IDEM_RECORD_PENDING, value.data[STATE_AT], 2);
}

bool idem_redis_value_is_unconfirmed(idem_bytes value)
{
    return value.size > STATE_AT && value.data[STATE_AT] == UNCONFIRMED;
}

void idem_redis_value_mark(redis_value *value, bool confirmed)
{
    value->head[STATE_AT] = confirmed ? state_letters[IDEM_RECORD_DONE] : UNCONFIRMED;
}

static const char foreign[] = "holds a value that idem did not write, or a damaged record";

static const char *read_unfinished(idem_record *record, idem_bytes value, int64_t now_ms)
{
    const unsigned char *const nul =
        value.size > NAME_AT ? memchr(value.data + NAME_AT, '\0', value.size - NAME_AT) : NULL;
    if (!nul)
        return foreign;
    record->outcome = (idem_bytes){ nul + 1, (size_t)(value.data + value.size - (nul + 1)) };
    if ((record->outcome.size > 0) != idem_redis_value_has_details(value))
        return foreign;
    const uint64_t after_lease_ms = get_64(value.data + LEASE_END_AT);
    const uint64_t after_claim_ms = get_64(value.data + CLAIM_TIME_AT);
    if (after_lease_ms > after_claim_ms || after_claim_ms > (uint64_t)span_max_ms)
        return foreign;
    record->lease_until_ms = record->expires_at_ms - (int64_t)after_lease_ms;
    record->claimed_at_ms = record->expires_at_ms - (int64_t)after_claim_ms;
    if (record->claimed_at_ms > now_ms) /* the server's clock was set back */
        record->claimed_at_ms = now_ms;
    record->name = (const char *)value.data + NAME_AT;
    return NULL;
}

const char *idem_redis_value_read(idem_record *record, idem_bytes value, int64_t left_ms,
                                  int64_t now_ms)
{
    if (value.size > 0 && value.data[FORMAT_AT] != IDEM_RECORD_FORMAT &&
        !idem_redis_value_has_details(value))
        return "holds a record in a format that this version of idem does not read, or a value "
               "that idem did not write";
    if (value.size < OUTCOME_AT || left_ms > span_max_ms)
        return foreign;
    const unsigned char *const letter =
        idem_redis_value_is_done(value)
            ? &state_letters[IDEM_RECORD_DONE]
            : memchr(state_letters + 1, value.data[STATE_AT], sizeof state_letters - 1);
    uint32_t attempt;
    memcpy(&attempt, value.data + ATTEMPT_AT, sizeof attempt);
    if (!letter || attempt == 0)
        return foreign;

    *record = (idem_record){
        .format = IDEM_RECORD_FORMAT,
        .state = (idem_record_state)(letter - state_letters),
        .attempt = be32toh(attempt),
        .owner = get_64(value.data + OWNER_AT),
        /* In its last millisecond a key has a PTTL of 0, and is still there. */
        .expires_at_ms = now_ms + (left_ms < 0 ? forever_ms : left_ms + (left_ms == 0)),
        .name = "",
    };
    memcpy(&record->fingerprint, value.data + FINGERPRINT_AT, sizeof record->fingerprint);
    if (record->state == IDEM_RECORD_DONE) {
        record->outcome = (idem_bytes){ value.data + OUTCOME_AT, value.size - OUTCOME_AT };
        return NULL;
    }
    return left_ms < 0 ? "holds an unfinished record whose expiry was removed"
                       : read_unfinished(record, value, now_ms);
}
