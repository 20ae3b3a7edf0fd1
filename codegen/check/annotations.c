/* Checks on annotations that do not depend on what they are used for. */
#include "base/text.h"
#include "base/utf8.h"
#include "check/checks.h"

#include <idem/events.h>

#include <string.h>

enum { STORED_NAME_BYTES_MAX = 255 };
#define TTL_SECONDS_MAX (INT64_C(36525) * 86400)

static const char *where_it_belongs(unsigned sites)
{
    if ((sites & SITE_STRUCT) && (sites & SITE_FIELD))
        return "write it right after 'struct', before the type of a named field, or beside an "
               "IDEM_ROUTE";
    if ((sites & SITE_STRUCT) && (sites & SITE_FUNCTION))
        return "write it right after 'struct', or beside an IDEM_ROUTE";
    if (sites & SITE_STRUCT)
        return "write it right after 'struct', where the struct is defined";
    if (sites & SITE_FUNCTION)
        return "write it at the start of a function's declaration";
    if (sites & SITE_ANONYMOUS_MEMBER)
        return "write it at the start of a member's declaration, before any 'struct' or 'union'";
    return "write it before the type of a named field";
}

void report_conflict(const annotation *mark, const annotation *other)
{
    report(mark->place, "conflicting-annotations", "%s has no meaning beside %s", macro_of(mark),
           macro_of(other));
    advise(other->place, "remove one of the two");
}

static void check_conflicts(const member *of)
{
    const annotation *const ignore = FIND(of, IGNORE);
    const annotation *const codec = FIND(of, CODEC);
    const annotation *const key = FIND(of, KEY);
    const annotation *const bytes = FIND(of, BYTES);
    LIST_FOREACH (annotation, mark, of->annotations) {
        const annotation_kind kind = mark->kind;
        const bool identifies = kind == ANNOTATION_KEY || kind == ANNOTATION_SCOPE;
        const bool describes = kind == ANNOTATION_COUNT || kind == ANNOTATION_OPTIONAL ||
                               kind == ANNOTATION_TAG || kind == ANNOTATION_BYTES ||
                               kind == ANNOTATION_TEXT || kind == ANNOTATION_FIXED;
        if (ignore && identifies) {
            report(mark->place, "ignored-key", "'%s' is both %s and IDEM_IGNORE", of->name,
                   macro_of(mark));
            advise(ignore->place, "remove one of the two");
            mark->used = true;
        } else if (ignore && mark != ignore && kind != ANNOTATION_CASE) {
            report_conflict(mark, ignore);
            mark->used = true;
        } else if (codec && describes) {
            report_conflict(mark, codec);
        } else if (bytes && (kind == ANNOTATION_TEXT || kind == ANNOTATION_TAG)) {
            report_conflict(mark, bytes);
        } else if (key && kind == ANNOTATION_SCOPE) {
            report_conflict(mark, key);
        }
    }
}

bool is_stored_name(const char *text)
{
    return *text && strlen(text) <= STORED_NAME_BYTES_MAX && idem_is_utf8(idem_text(text));
}

static void check_stored_name(const annotation *mark)
{
    if (is_stored_name(mark->argument))
        return;
    report(mark->place, "bad-name", "this cannot be a stored name");
    advise(mark->place, "write 1 to %d bytes of UTF-8, with no NUL", STORED_NAME_BYTES_MAX);
}

void check_annotation_sites(const model *source)
{
    LIST_FOREACH (annotation, mark, source->annotations) {
        const unsigned sites = annotation_rules[mark->kind].sites;
        if (!(mark->site & sites)) {
            report(mark->place, "misplaced-annotation", "%s has no meaning here", macro_of(mark));
            advise(mark->place, "%s",
                   mark->site == SITE_TYPE
                       ? "a type takes IDEM_BYTES, IDEM_CODEC, IDEM_FIXED, IDEM_IGNORE or "
                         "IDEM_TEXT; for a member, write IDEM_FOREIGN_FIELD"
                       : where_it_belongs(sites));
            mark->used = true;
        } else if (mark->kind == ANNOTATION_NAME) {
            check_stored_name(mark);
            mark->used = mark->site == SITE_FIELD;
        }
    }
    LIST_FOREACH (const record, holder, source->records) {
        LIST_FOREACH (const member, each, holder->members) {
            check_conflicts(each);
            const annotation *const cases = FIND(each, CASE);
            if (cases && !holder->is_union) {
                report(cases->place, "misplaced-annotation", "IDEM_CASE is not in a union");
                advise(cases->place, "write it on a member of a union that has IDEM_TAG");
            }
        }
    }
}

bool is_own(const plan *into, place at)
{
    return !into->has_own_handler || !at.file || at.file->named;
}

void check_annotations_used(const plan *into)
{
    LIST_FOREACH (const annotation, mark, into->model->annotations) {
        const char *const fix = annotation_rules[mark->kind].if_unused;
        if (!fix || mark->used || (mark->site == SITE_FIELD && !is_own(into, mark->place)))
            continue;
        report(mark->place, "unused-annotation", "%s has no effect here", macro_of(mark));
        advise(mark->place, "%s", fix);
    }
}

const char *stored_name(const annotation_list *list, const char *c_name)
{
    const annotation *const mark = use_annotation(list, ANNOTATION_NAME);
    return mark && *mark->argument ? mark->argument : c_name;
}

const annotation *check_ttl(const annotation_list *list)
{
    const annotation *const ttl = use_annotation(list, ANNOTATION_TTL);
    if (!ttl)
        return NULL;
    const constants *const given = ttl->constants;
    if (!given->all_integers || given->values.count != 1 || *given->values.items[0] < 1 ||
        *given->values.items[0] > TTL_SECONDS_MAX) {
        report(ttl->place, "bad-ttl", "'%s' cannot be a TTL", ttl->argument);
        advise(ttl->place, "give a whole number of seconds, from 1 to %lld (100 years)",
               (long long)TTL_SECONDS_MAX);
    }
    return ttl;
}

idem_span take_option(idem_span *list)
{
    size_t size = 0;
    for (bool quoted = false; size < list->size && (quoted || list->at[size] != ','); size++)
        quoted ^= list->at[size] == '"';
    const idem_span option = idem_span_trim((idem_span){ list->at, size });
    *list = idem_span_after(*list, size + (size < list->size));
    return option;
}

void check_unique(table *seen, const char *name, place *at, const char *what, const char *fix)
{
    const place *const other = table_add(seen, name, at);
    if (other) {
        report(*at, "duplicate-name", "two %s %s", what, c_string(name));
        advise(*other, "the other is here; %s", fix);
    }
}

bool check_named(const record *of, const char *kind)
{
    if (!record_name(of)) {
        report(of->place, format("unnamed-%s", kind), "this %s has no name in C", kind);
        advise(of->place, "give it a tag or a typedef");
    }
    return record_name(of);
}

void check_name_is_free(const plan *into, const char *name)
{
    const place *const taken = table_find(&into->model->places_by_name, name);
    if (taken) {
        report(*taken, "name-clash", "idem-gen needs the name '%s'", name);
        advise(*taken, "rename this, or the command or output that the name comes from");
    }
}
