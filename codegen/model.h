/* The declarations in the headers, as scan/ found them. Nothing here has been judged yet. */
#pragma once

#include "annotation.h"
#include "base/table.h"

typedef struct record record;

typedef enum type_kind {
    TYPE_OTHER,
    TYPE_VOID,
    TYPE_BOOL,
    TYPE_CHAR, /* plain */
    TYPE_BYTE, /* unsigned char */
    TYPE_INTEGER,
    TYPE_ENUM,
    TYPE_FLOAT, /* or double */
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_RECORD,
} type_kind;

typedef struct enumerator {
    const char *name;
    int64_t value;
    place place;
} enumerator;

typedef struct enumeration {
    const char *name; /* its tag or typedef; its first enumerator if that would not be unique */
    LIST(enumerator) enumerators;
    place place;
} enumeration;

/* A typedef. */
typedef struct alias {
    const char *name;
    struct alias *next;     /* the typedef that it renames, or NULL */
    annotation *foreign[2]; /* what IDEM_FOREIGN says of it, and of a pointer to it */
} alias;

/* A type with its typedefs resolved. */
typedef struct c_type {
    type_kind kind;
    bool is_const;
    bool is_unsigned;
    bool is_flexible;            /* an array without a length */
    size_t size;                 /* of a number or an array; for checks, never for output */
    size_t length;               /* of an array */
    const char *name;            /* of an enum, or of TYPE_OTHER without its const */
    const struct c_type *target; /* of a pointer or an array */
    record *record;
    alias *alias; /* in a member's type: the name that it was written by, or NULL */
    const enumeration *enumeration;
} c_type;

typedef struct member {
    const char *name; /* "" for an anonymous struct or union; unnamed bit-fields are left out */
    const c_type *type;
    bool is_long;       /* it leads to an integer whose width depends on the target */
    bool runs_on;       /* set by check/: it is declared with one element, and is flexible */
    unsigned bit_width; /* 0: not a bit-field */
    annotation_list annotations;
    place place;
} member;

/* A struct or a union. */
struct record {
    const char *tag;          /* or NULL */
    const char *typedef_name; /* or NULL */
    bool is_union;
    bool is_complete;
    bool is_flexible; /* it ends in a flexible array */
    bool is_anonymous_member;
    bool in_system_header;
    bool has_unnamed_bits; /* itself, or in an anonymous member */
    size_t size;           /* if a member leads to it; for checks, never for output */
    const record *holder;  /* if it has no tag: the first that has a member of its type */
    const char *held_as;   /* and that member's name */
    LIST(member) members;
    annotation_list annotations;
    place place;

    /* Kept here by check/. */
    annotation *foreign[2];  /* as in an alias */
    unsigned depth;          /* of what it stores in place */
    const annotation *key;   /* the first IDEM_KEY in it, or in the structs that it holds */
    const annotation *scope; /* the same for IDEM_SCOPE */
    const annotation *label; /* and for IDEM_LABEL */
    const struct function *key_function; /* the same for a function that is named as one */
    bool searched_directly;              /* for keys */
    bool searched_indirectly;
    struct layout *layout;
    struct command *command;
    struct event *event;
};

typedef struct function {
    const char *name;
    const c_type *returns;
    LIST(const c_type) parameters;
    bool is_variadic; /* or has no prototype, or is only a pointer to a function */
    annotation_list annotations;
    place place;
} function;

/* An IDEM_FOREIGN or an IDEM_FOREIGN_FIELD. */
typedef struct foreign {
    const c_type *type;
    const char *path; /* of the field, dotted; NULL for the type itself */
    annotation_list annotations;
    place place;
} foreign;

/* Everything in the headers and in what they include, in the order of the source. */
typedef struct model {
    LIST(source_file) files;
    LIST(record) records; /* each after those that it holds by value */
    LIST(function) functions;
    LIST(foreign) foreigns;
    annotation_list annotations; /* all of them, wherever they sit */
    long long tally;             /* __COUNTER__ after the headers, which each annotation advances */
    table functions_by_name;
    table places_by_name; /* of functions, variables, typedefs and enumerators */
} model;

bool is_integer(const c_type *type);
bool is_string(const c_type *type);
bool is_letter(const c_type *type); /* a char of any sign */

/* What is left without pointers and arrays. */
const c_type *innermost(const c_type *type);

/* Whether the member is stored by its type, and not left out or stored whole. */
bool is_laid_out(const member *of);

/* Whether it is a struct of that kind, whose key fields count as its holder's. */
bool is_plain_struct(const member *of);

/* Whether they are one type, qualifiers at the top aside. */
bool same_type(const c_type *type, const c_type *other);

/* The struct or union that `type` points to, or NULL. */
record *pointed_record(const c_type *type);
record *first_pointed_record(const function *of); /* by its first parameter */
bool points_to_struct(const c_type *type, const char *tag);

/* The struct or union that `type` is, or is an array of; or NULL. */
record *held_record(const c_type *type);

/* Its typedef's name, else its tag, else NULL. */
const char *record_name(const record *of);

/* How C names it, such as "payment" or "struct stat"; NULL if it has no name. */
const char *record_spelling(const record *of);

/* Whether it is a command handler's, with a result or without. */
bool has_handler_signature(const function *of);
