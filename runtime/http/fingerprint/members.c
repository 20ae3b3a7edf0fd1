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

static void insertion_sort(idem_member *members, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        const idem_member member = members[i];
        size_t at = i;
        for (; at > 0 && members[at - 1].name > member.name; at--)
            members[at] = members[at - 1];
        members[at] = member;
    }
}

/* A stable sort of names that agree in all but their lowest `bits`. */
static void radix_sort(idem_member *members, idem_member *spare, size_t count, unsigned bits)
{
    if (count <= INSERTION_SORT_MAX || bits == 0) {
        insertion_sort(members, count);
        return;
    }
    bits -= DIGIT_BITS;
    uint32_t ends[DIGITS + 1] = { 0 };
    for (size_t i = 0; i < count; i++)
        ends[(members[i].name >> bits) % DIGITS + 1]++;
    for (size_t digit = 0; digit < DIGITS; digit++)
        ends[digit + 1] += ends[digit];
    for (size_t i = 0; i < count; i++)
        spare[ends[(members[i].name >> bits) % DIGITS]++] = members[i];
    memcpy(members, spare, count * sizeof *members);

    for (size_t digit = 0, start = 0; digit < DIGITS; start = ends[digit++])
        if (ends[digit] - start > 1)
            radix_sort(members + start, spare, ends[digit] - start, bits);
}

bool idem_members_sort(idem_buffer *members, size_t first)
{
    const size_t count = idem_members_count(members) - first;
    if (members->failed || count < 2)
        return !members->failed;
    if (count > INSERTION_SORT_MAX && !idem_buffer_reserve(members, count * sizeof(idem_member)))
        return false;
    radix_sort(idem_members_from(members, first), idem_members_from(members, first + count), count,
               64);
    return true;
}

bool idem_members_hash(idem_buffer *members, const char *text, idem_hasher *hasher)
{
    const bool sorted = idem_members_sort(members, 0);
    const size_t count = idem_members_count(members);
    idem_hash_number(hasher, count);
    for (size_t i = 0; i < count; i++) {
        const idem_member *const member = idem_members_from(members, i);
        idem_hash_bytes(hasher, text + member->start, member->size);
    }
    idem_buffer_free(members);
    return sorted;
}
