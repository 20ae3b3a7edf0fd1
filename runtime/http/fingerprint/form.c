#include "http/fingerprint/formats.h"

#include <stdlib.h>

enum { LISTED_PAIRS_MAX = 512, BUCKET_BITS = 8, BUCKETS = 1 << BUCKET_BITS };

/* JSON or XML that a client labelled as a form, as curl does by default. Its order counts. */
static bool is_mislabelled(idem_span text)
{
    const idem_span name = idem_span_cut(&text, '=');
    return memchr(name.at, '"', name.size) || memchr(name.at, '<', name.size);
}

/* Remove the next pair from `rest`, which is the end of `text`. */
static idem_member take_pair(idem_span text, idem_span *rest)
{
    const idem_span pair = idem_span_cut(rest, '&');
    idem_span value = pair;
    const uint64_t name = idem_field_name(idem_span_cut(&value, '='));
    return idem_member_of(name, (size_t)(pair.at - text.at), pair.size);
}

static void hash_listed(idem_hasher *hasher, idem_span text, size_t count)
{
    idem_member pairs[LISTED_PAIRS_MAX];
    idem_span rest = text;
    for (size_t i = 0; i < count; i++)
        pairs[i] = take_pair(text, &rest);
    idem_members_sort(pairs, count);
    idem_members_hash(pairs, count, text.at, hasher);
}

/*
 * Hash pairs whose ranks agree above the lowest `bits`. A list of many could be 16 times the text,
 * so the text itself is dealt into buckets: in `into`, then in `spare`, and so on by turns.
 */
static void hash_pairs(idem_hasher *hasher, idem_span text, size_t count, unsigned bits, char *into,
                       char *spare)
{
    if (count <= LISTED_PAIRS_MAX) {
        hash_listed(hasher, text, count);
        return;
    }
    bits -= bits > 0 ? BUCKET_BITS : 0;
    size_t counts[BUCKETS] = { 0 }, ends[BUCKETS + 1] = { 0 };
    uint64_t in_any = 0, in_all = UINT64_MAX;
    idem_span rest = text;
    for (size_t i = 0; i < count; i++) {
        const idem_member pair = take_pair(text, &rest);
        counts[(pair.rank >> bits) % BUCKETS]++;
        ends[(pair.rank >> bits) % BUCKETS + 1] += pair.size + 1;
        in_any |= pair.rank;
        in_all &= pair.rank;
    }
    rest = text;
    if (in_any == in_all) { /* one name, whose pairs are in order */
        for (size_t i = 0; i < count; i++) {
            const idem_span pair = idem_span_cut(&rest, '&');
            idem_hash_bytes(hasher, pair.at, pair.size);
        }
        return;
    }
    for (size_t bucket = 0; bucket < BUCKETS; bucket++)
        ends[bucket + 1] += ends[bucket];
    for (size_t i = 0; i < count; i++) {
        const idem_member pair = take_pair(text, &rest);
        size_t *const end = &ends[(pair.rank >> bits) % BUCKETS];
        *(char *)mempcpy(into + *end, text.at + pair.start, pair.size) = '&';
        *end += pair.size + 1;
    }
    for (size_t bucket = 0, at = 0; bucket < BUCKETS; at = ends[bucket++])
        hash_pairs(hasher, (idem_span){ into + at, ends[bucket] - at }, counts[bucket], bits,
                   spare + at, into + at);
}

idem_body_format idem_hash_form(idem_hasher *hasher, idem_span text)
{
    /* Some servers split at ';' too, or stop at '#' or a NUL, and so see other names than we do. */
    if (memchr(text.at, ';', text.size) || memchr(text.at, '#', text.size) ||
        memchr(text.at, '\0', text.size) || is_mislabelled(text))
        return IDEM_BODY_BYTES;

    size_t count = text.size > 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.at[i] == '&';
    char *const copies = count > LISTED_PAIRS_MAX ? malloc(2 * (text.size + 1)) : NULL;
    if (count > LISTED_PAIRS_MAX && !copies)
        return IDEM_BODY_NO_MEMORY;
    idem_hash_number(hasher, IDEM_BODY_FORM);
    idem_hash_number(hasher, count);
    hash_pairs(hasher, text, count, 64, copies, copies ? copies + text.size + 1 : NULL);
    free(copies);
    return IDEM_BODY_FORM;
}
