#include "http/fingerprint/formats.h"

/* JSON or XML that a client labelled as a form, as curl does by default. Its order counts. */
static bool is_mislabelled(idem_span text)
{
    const idem_span name = idem_span_cut(&text, '=');
    return memchr(name.at, '"', name.size) || memchr(name.at, '<', name.size);
}

idem_body_format idem_hash_form(idem_hasher *hasher, idem_span text)
{
    /* Some servers split at ';' too, or stop at '#' or a NUL, and so see other names than we do. */
    if (memchr(text.at, ';', text.size) || memchr(text.at, '#', text.size) ||
        memchr(text.at, '\0', text.size) || is_mislabelled(text))
        return IDEM_BODY_BYTES;

    idem_buffer members = { 0 };
    const char *const start = text.at;
    for (bool more = text.size > 0; more && !members.failed;) {
        const idem_span pair = idem_span_cut(&text, '&');
        more = pair.at + pair.size != text.at;
        idem_span value = pair;
        const uint64_t name = idem_field_name(idem_span_cut(&value, '='));
        idem_members_add(&members, name, (size_t)(pair.at - start), pair.size);
    }
    idem_hash_number(hasher, IDEM_BODY_FORM);
    return idem_members_hash(&members, start, hasher) ? IDEM_BODY_FORM : IDEM_BODY_NO_MEMORY;
}
