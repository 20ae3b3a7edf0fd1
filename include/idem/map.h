/*
 * The tables that idem-gen emits, and the untyped calls behind its typed ones.
 *
 * Tables are const and static, so any thread may read them. Programs may walk them;
 * only idem-gen writes them, and their layout belongs to IDEM_GEN_ABI.
 */
#ifndef IDEM_MAP_H
#define IDEM_MAP_H

#include <idem/idem.h>

#define IDEM_GEN_ABI 3

#ifdef __cplusplus
extern "C" {
#endif

struct msgpack_object;
struct msgpack_packer;

typedef struct idem_type idem_type;
typedef struct idem_field idem_field;

typedef enum IDEM_ENUM32 idem_kind {
    IDEM_KIND_BOOL,
    IDEM_KIND_INT,      /* signed, of `size` 1, 2, 4 or 8; enums too */
    IDEM_KIND_UINT,     /* the same, unsigned */
    IDEM_KIND_FLOAT,    /* float or double, by `size` */
    IDEM_KIND_STRING,   /* a pointer to NUL-terminated text, or NULL */
    IDEM_KIND_TEXT,     /* char[length], or a lone char: text up to a NUL or the end */
    IDEM_KIND_BYTES,    /* `length` bytes in place, or as many as the field's `count` */
    IDEM_KIND_BLOB,     /* a pointer to as many bytes as the field's `count` */
    IDEM_KIND_ARRAY,    /* element[length] in place, or as many as the field's `count` */
    IDEM_KIND_LIST,     /* a pointer to as many elements as the field's `count` */
    IDEM_KIND_OPTIONAL, /* a pointer to one element, or NULL */
    IDEM_KIND_STRUCT,
    IDEM_KIND_UNION,  /* its fields' `cases` are matched against the holding field's `tag` */
    IDEM_KIND_CUSTOM, /* IDEM_CODEC */
} idem_kind;

/** The `length` of a flexible array member, and of an optional whose struct ends in one. */
#define IDEM_FLEXIBLE SIZE_MAX

/**
 * Wrappers for the functions of IDEM_CODEC, which return 0 for success. `pack` writes
 * exactly one msgpack value. `unpack` fills a zeroed value, and copies what it keeps of
 * `object` into `memory`.
 */
typedef struct idem_custom_codec {
    int (*pack)(struct msgpack_packer *packer, const void *value);
    int (*unpack)(const struct msgpack_object *object, void *value, idem_arena *memory);
} idem_custom_codec;

/** Reads and writes a bit-field, which has no offset, given the struct that holds it. */
typedef struct idem_bit_field {
    uint64_t (*get)(const void *holder); /* sign-extended */
    void (*set)(void *holder, uint64_t value);
} idem_bit_field;

typedef struct idem_enumerator {
    const char *name;
    size_t name_length;
    int64_t value;
} idem_enumerator;

struct idem_type {
    idem_kind kind;
    uint32_t alignment : 24; /* of IDEM_KIND_CUSTOM: what its functions expect */
    uint32_t width : 7;      /* of a bit-field's integer, in bits; 0: all of `size` */
    uint32_t is_text : 1;    /* of IDEM_KIND_TEXT: IDEM_TEXT vouches for it */
    size_t size;
    size_t length;            /* of an array; or the number of `fields` or `enumerators` */
    const idem_type *element; /* of an array, a list or an optional */
    const idem_field *fields; /* sorted by stored name, bytewise; ignored ones are left out */
    const idem_custom_codec *codec;
    const idem_enumerator *enumerators; /* of an enum, as they are declared */
};

/**
 * A member of a struct or union, at any alignment. The members of an anonymous struct or
 * union are listed as their holder's own.
 *
 * A field with `cases` is live only while its tag is live and equals one of them. The tag
 * is its own `tag` if it came from an anonymous union, else that of the union's field.
 */
struct idem_field {
    const char *name; /* the stored name */
    size_t name_length;
    const idem_type *type;
    size_t offset;
    const idem_field *count; /* the sibling that IDEM_COUNT names */
    const idem_field *tag;   /* the sibling that IDEM_TAG names */
    const int64_t *cases;
    uint32_t case_count;
    bool is_count; /* of a sibling, and not a tag as well */
    bool is_tag;
    const idem_bit_field *bits;
    const void *usual; /* IDEM_DEFAULT, as a value of `type`; NULL: zero */
};

typedef enum IDEM_ENUM32 idem_strategy {
    IDEM_STRATEGY_NONE,
    IDEM_STRATEGY_FIELD,
    IDEM_STRATEGY_FUNCTION,
} idem_strategy;

/** What IDEM_FORMERLY says of earlier builds. The members are as in idem_command. */
typedef struct idem_former_key {
    const char *name;
    const idem_field *const *keys;
    size_t key_count;
    const idem_field *const *scopes;
    size_t scope_count;
    const char *(*key_function)(const void *payload, idem_call *call);
    const idem_field *const *without; /* fields that those builds lack */
    size_t without_count;
} idem_former_key;

typedef struct idem_command {
    const char *name; /* the stored name */
    idem_strategy strategy;
    bool rerun;
    bool transactional;
    uint64_t ttl_s; /* 0: the bus's */

    const idem_type *type;        /* NULL with IDEM_STRATEGY_NONE */
    const idem_type *result_type; /* NULL with IDEM_STRATEGY_NONE, or with no result */
    size_t size;
    size_t result_size; /* 0: no result */

    /* Sorted by stored name; offsets count from the start of the command. */
    const idem_field *const *keys;
    size_t key_count;
    const idem_field *const *scopes;
    size_t scope_count;

    const char *(*key_function)(const void *payload, idem_call *call);
    idem_status (*handler)(idem_call *call, const void *payload, void *result);
    const char *handler_name;

    bool durable; /* then `rerun` is true as well */
    idem_status (*recovery)(idem_call *call, const void *payload, void *result);
    const idem_type *label_type; /* the command with only its IDEM_LABEL fields; NULL with none */

    const idem_former_key *former_keys;
    size_t former_key_count;
} idem_command;

typedef struct idem_map {
    const idem_command *const *commands; /* sorted by stored name, bytewise */
    size_t command_count;
} idem_map;

/** The command with this stored name, or NULL. */
IDEM_API const idem_command *idem_map_find(const idem_map *map, const char *name);

/**
 * Dispatch the keyed command that is stored as `name`, given as a msgpack map of its
 * fields by stored name. Missing fields are zero or their IDEM_DEFAULT; an unknown one is
 * IDEM_ERR_ARGUMENT.
 *
 * Ownership: `*result` is the result as msgpack, and belongs to `reply` as a typed one
 * does. It is empty after any error. `result` may be NULL.
 */
IDEM_API idem_status idem_dispatch_named(idem_bus *bus, const idem_map *map, const char *name,
                                         idem_bytes payload, idem_bytes *result, idem_reply *reply);

/* The calls behind <type>_dispatch(), _dispatch_many(), _submit(), _forget() and _resolve(). */
IDEM_API idem_status idem_dispatch(idem_bus *bus, const idem_command *command, const void *payload,
                                   void *result, idem_reply *reply);
IDEM_API idem_status idem_dispatch_many(idem_bus *bus, const idem_command *command,
                                        const void *payloads, size_t count, void *results,
                                        idem_reply *replies);
IDEM_API idem_status idem_submit(idem_loop *loop, const idem_command *command, const void *payload,
                                 void *result, idem_reply *reply, idem_callback *callback,
                                 void *context);
IDEM_API idem_status idem_forget(idem_bus *bus, const idem_command *command, const void *payload,
                                 idem_reply *reply);
IDEM_API idem_status idem_resolve(idem_bus *bus, const idem_command *command, const void *payload,
                                  const void *result, idem_reply *reply);

#ifdef __cplusplus
}
#endif

#endif
