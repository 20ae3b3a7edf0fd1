#include "annotation.h"

#define ON_A_COMMAND "mark the struct IDEM_COMMAND, or remove this"
#define IN_A_COMMAND \
    "mark its struct IDEM_COMMAND, hold that struct by value in one, or remove this"
#define ON_A_HANDLER "mark the function IDEM_HANDLER, or remove this"
#define ON_AN_EVENT_HANDLER "mark the function IDEM_EVENT_HANDLER, or remove this"

const annotation_rule annotation_rules[ANNOTATION_KINDS] = {
    [ANNOTATION_COMMAND] = { "command", "IDEM_COMMAND", SITE_STRUCT, false, NULL },
    [ANNOTATION_TTL] = { "ttl", "IDEM_TTL", SITE_STRUCT | SITE_FUNCTION, true,
                         "mark the struct IDEM_COMMAND or the function IDEM_ROUTE, or remove "
                         "this" },
    [ANNOTATION_NAME] = { "name", "IDEM_NAME", SITE_STRUCT | SITE_FIELD, false, ON_A_COMMAND },
    [ANNOTATION_KEY] = { "key", "IDEM_KEY", SITE_FIELD, false, IN_A_COMMAND },
    [ANNOTATION_SCOPE] = { "scope", "IDEM_SCOPE", SITE_FIELD, false, IN_A_COMMAND },
    [ANNOTATION_IGNORE] = { "ignore", "IDEM_IGNORE", SITE_FIELD | SITE_ANONYMOUS_MEMBER, false,
                            NULL },
    [ANNOTATION_OPTIONAL] = { "optional", "IDEM_OPTIONAL", SITE_FIELD, false, NULL },
    [ANNOTATION_COUNT] = { "count", "IDEM_COUNT", SITE_FIELD, false, NULL },
    [ANNOTATION_TAG] = { "tag", "IDEM_TAG", SITE_FIELD | SITE_ANONYMOUS_MEMBER, false, NULL },
    [ANNOTATION_CASE] = { "case", "IDEM_CASE", SITE_FIELD | SITE_ANONYMOUS_MEMBER, true, NULL },
    [ANNOTATION_CODEC] = { "codec", "IDEM_CODEC", SITE_FIELD, false, NULL },
    [ANNOTATION_HANDLER] = { "handler", "IDEM_HANDLER", SITE_FUNCTION, false, NULL },
    [ANNOTATION_RERUN] = { "rerun", "IDEM_RERUN", SITE_FUNCTION, false, ON_A_HANDLER },
    [ANNOTATION_TRANSACTIONAL] = { "transactional", "IDEM_TRANSACTIONAL", SITE_FUNCTION, false,
                                   ON_A_HANDLER },
    [ANNOTATION_EVENT] = { "event", "IDEM_EVENT", SITE_STRUCT, false, NULL },
    [ANNOTATION_EVENT_HANDLER] = { "event-handler", "IDEM_EVENT_HANDLER", SITE_FUNCTION, false,
                                   NULL },
    [ANNOTATION_AT_MOST_ONCE] = { "at-most-once", "IDEM_AT_MOST_ONCE", SITE_FUNCTION, false,
                                  ON_AN_EVENT_HANDLER },
    [ANNOTATION_IDEMPOTENT] = { "idempotent", "IDEM_IDEMPOTENT", SITE_FUNCTION, false,
                                ON_AN_EVENT_HANDLER },
    [ANNOTATION_ROUTE] = { "route", "IDEM_ROUTE", SITE_FUNCTION, false, NULL },
};

annotation *find_annotation(const annotation_list *list, annotation_kind kind)
{
    LIST_FOREACH (annotation, mark, *list)
        if (mark->kind == kind && (mark->site & annotation_rules[kind].sites))
            return mark;
    return NULL;
}

annotation *use_annotation(const annotation_list *list, annotation_kind kind)
{
    annotation *const mark = find_annotation(list, kind);
    if (mark)
        mark->used = true;
    return mark;
}

const char *macro_of(const annotation *mark)
{
    return annotation_rules[mark->kind].macro;
}
