#include "http/fingerprint/members.h"

enum { INSERTION_SORT_MAX = 32, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

uint64_t idem_field_name(idem_span encoded)
{
    uint64_t name = IDEM_NAME_START;
    uint64_t before_last = name;
    for (char last = '\0'; encoded.size > 0;) {
        const char c = idem_span_take_decoded(&encoded);
        if (last == '[' && c == ']')
            return before_last;
        before_last = name;
        name = idem_name_add(name, c == '+' ? ' ' : (unsigned char)idem_lower(c));
        last = c;
    }
    return name;
}

static bool comes_after(const idem_member *a, const idem_member *b)
{
    return a->rank != b->rank ? a->rank > b->rank : a->start > b->start;
}

static void insertion_sort(idem_member *members, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        const idem_member member = members[i];
        size_t at = i;
        for (; at > 0 && comes_after(&members[at - 1], &member); at--)
            members[at] = members[at - 1];
        members[at] = member;
    }
}

/* A byte of the number whose high 64 bits are the rank, and whose low 32 are the start. */
static size_t digit_of(const idem_member *member, unsigned shift)
{
    return (shift >= 32 ? member->rank >> (shift - 32) : member->start >> shift) % DIGITS;
}

/* Sort members that agree in all but the lowest `bits`. qsort() is slower, and takes a copy. */
static void radix_sort(idem_member *members, size_t count, unsigned bits)
{
    if (count <= INSERTION_SORT_MAX) {
        insertion_sort(members, count);
        return;
    }
    bits -= DIGIT_BITS;
    uint32_t next[DIGITS], ends[DIGITS] = { 0 };
    for (size_t i = 0; i < count; i++)
        ends[digit_of(&members[i], bits)]++;
    for (uint32_t digit = 0, total = 0; digit < DIGITS; digit++) {
        next[digit] = total;
        ends[digit] = total += ends[digit];
    }
    /* Each swap puts one member in its bucket for good. */
    for (size_t placed = 0; placed < count;) {
        for (size_t digit = 0; digit < DIGITS; digit++) {
            for (size_t i = next[digit]; i < ends[digit]; i++, placed++) {
                const idem_member member = members[i];
                idem_member *const place = &members[next[digit_of(&member, bits)]++];
                members[i] = *place;
                *place = member;
            }
        }
    }
    for (size_t digit = 0, start = 0; digit < DIGITS; start = ends[digit++])
        if (ends[digit] - start > 1)
            radix_sort(members + start, ends[digit] - start, bits);
}

void idem_members_sort(idem_member *members, size_t count)
{
    radix_sort(members, count, 64 + 32);
}

void idem_members_hash(const idem_member *members, size_t count, const char *text,
                       idem_hasher *hasher)
{
    for (size_t i = 0; i < count; i++)
        idem_hash_bytes(hasher, text + members[i].start, members[i].size);
}
