/* What to generate, as check/ decided it. emit/ needs to judge nothing. */
#pragma once

#include "http/pattern.h"
#include "model.h"

#include <idem/events.h>

/* As --list prints them. In capitals, each ends the name of its enumerator. */
extern const char *const strategy_words[], *const guarantee_words[];

typedef struct layout layout;

/* How a value is stored. The compiler settles widths and signs, so IDEM_KIND_INT is any integer. */
typedef struct shape {
    idem_kind kind;
    const c_type *type;
    const struct shape *element;
    const layout *layout;
    const struct custom_codec *codec;
    bool is_text; /* by IDEM_TEXT */
} shape;

/* The enum that it is stored as, or NULL. */
const enumeration *enumeration_of(const shape *of);

typedef struct custom_codec {
    const char *pack;
    const char *unpack;
    size_t index;
} custom_codec;

/* One member of a union, with the fields of an anonymous struct counting as one. */
typedef struct arm {
    const annotation *cases;
    struct choice *choice; /* NULL in a named union, whose field has the tag */
} arm;

/* An anonymous union. */
typedef struct choice {
    const member *member;
    const arm *outer;
    const struct field *tag;
} choice;

typedef struct field {
    const char *name; /* the stored name */
    const char *path; /* in C, from the start of its holder */
    const member *member;
    const shape *shape; /* NULL after an error */
    const struct field *count;
    const struct field *tag;
    const arm *arm;
    const annotation *usual; /* IDEM_DEFAULT */
    size_t index;            /* in its layout */
    bool is_count;
    bool counts_several;
    bool is_tag;
} field;

typedef LIST(field) field_list;

/* The stored form of a struct or union. */
struct layout {
    const record *record;
    const char *id;       /* unique in the plan, and fit for an identifier */
    const char *spelling; /* its type in C */
    const char *type_of;  /* if it has no name: the value that `spelling` must be a typedef for */
    const member *reached_by; /* if it is in an included header: the field that led there */
    field_list fields;        /* sorted by stored name */
};

/* What identifies a keyed struct. Paths and stored names are dotted if they are nested. */
typedef struct identity {
    field_list keys; /* sorted by stored name */
    field_list scopes;
    const function *key_function;
} identity;

/* An IDEM_FORMERLY. */
typedef struct former {
    const char *name;
    identity identity;
    field_list without;
    place place;
} former;

/* Whether their ids have as many scope parts and as many key parts. */
bool have_same_form(const identity *one, const identity *other);

/* `inner` as the outermost struct sees it. `outer` may be NULL. */
field *nested_in(const field *outer, field *inner);

/* The always present field with this dotted path or stored name, as `in` sees it; or NULL. */
typedef enum field_naming { BY_PATH, BY_STORED_NAME } field_naming;
field *find_nested_field(const layout *in, const char *wanted, field_naming naming);

typedef struct command {
    record *record;
    const char *name; /* the stored name */
    const function *handler;
    const function *recovery; /* or NULL */
    record *result;
    idem_strategy strategy;
    identity identity;
    LIST(former) formers;
    field_list labels; /* named and sorted as keys are */
    const annotation *ttl;
    bool rerun;
    bool durable;
    bool transactional;
    const layout *layout; /* NULL with IDEM_STRATEGY_NONE */
    const layout *result_layout;
    const char *reserved_key_function; /* if it has none: the usual name, which nothing may have */
    text_list
        other_key_functions; /* if it has no key: less usual names, which nothing may define */
} command;

/* The generated <type>_<verb>() wraps idem_<verb>(). */
typedef struct typed_call {
    const char *verb;
    const char *target;  /* its first parameter is an idem_<target> */
    const char *result;  /* the qualifier of its result parameter; NULL if it takes none */
    const char *comment; /* or NULL */
    bool is_batch;
    bool needs_key;
    bool has_callback;
} typed_call;

/* Ends with an entry that has no verb. */
extern const typed_call typed_calls[];

bool has_typed_call(const command *of, const typed_call *call);

typedef struct event {
    record *record;
    const char *name; /* the stored name */
    const layout *layout;
} event;

typedef struct event_handler {
    const function *function;
    const char *id;
    const char *consumer;
    const event *event; /* NULL: it takes raw messages */
    idem_guarantee guarantee;
} event_handler;

typedef struct route {
    const char *text; /* the pattern as written */
    idem_http_pattern pattern;
    const char *name;       /* its IDEM_NAME, or NULL */
    text_list stored_names; /* one for each method */
    const function *function;
    bool is_bound;    /* the function is an idem_http_handler, so the table points to it */
    const char *key;  /* "required", "optional" or "forwarded" */
    const char *keep; /* or NULL */
    const annotation *ttl;
    bool rerun;
    const char *speed; /* "slow", "quick" or NULL, as written */
    bool is_slow;      /* its handler runs off the server's threads */
    place place;
    size_t serial; /* in the order of the source */

    /* Of a route on a command. */
    const command *command;
    int status;
    field_list parameters; /* what each one fills, in the order of the path */
    field *key_field;
    field *scope_field; /* or NULL */
} route;

typedef struct plan {
    const model *model;
    LIST(layout) layouts;
    LIST(custom_codec) codecs;
    LIST(command) commands;          /* sorted by stored name */
    LIST(command) declared_commands; /* the same, in the order of the source */
    LIST(event) events;
    LIST(event_handler) event_handlers; /* in the order of the source */
    LIST(route) routes;                 /* the most particular path first */
    text_list unseen_key_functions;     /* named in the headers' text, but not declared there */
    text_list key_macros;               /* the same, after #define */
    table layouts_by_id;
    size_t finished_layouts;
    bool has_own_handler; /* a header on the command line declares one */
} plan;

/* The enums that the plan's layouts store, in the order of their first use. */
typedef LIST(const enumeration) enumeration_list;
enumeration_list enumerations_of(const plan *from);
