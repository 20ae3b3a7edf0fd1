/*
 * What the .idem.c files from idem-gen are written in. Not for use by hand.
 *
 * Each macro takes its sizes and signs from the compiler, and stops it if a member is not
 * the kind of thing that idem-gen saw.
 */
#ifndef IDEM_TABLES_H
#define IDEM_TABLES_H

#include <idem/map.h>

/* Before C11, glibc hides the compiler's own behind a macro that cannot stand in a struct. */
#ifdef _Static_assert
#undef _Static_assert
#endif

/* clang-format off */

#define IDEM_TABLES_BEGIN \
    _Pragma("GCC diagnostic ignored \"-Wmissing-braces\"") \
    _Pragma("GCC diagnostic ignored \"-Wc++-compat\"") \
    _Pragma("GCC diagnostic ignored \"-Wredundant-decls\"") \
    _Pragma("GCC diagnostic ignored \"-Wconversion\"") \
    _Pragma("GCC diagnostic ignored \"-Wsign-conversion\"") \
    _Pragma("GCC diagnostic ignored \"-Wdeprecated-declarations\"") \
    _Pragma("GCC diagnostic error \"-Wmissing-field-initializers\"")

#define IDEM_SEEN_DIFFERENTLY \
    "idem-gen saw this differently; rerun it with the flags that the compiler gets"

/* Only under IDEM_TALLYING: the count is unknown if annotations came before the .idem.c file. */
#define IDEM_EXPECT_TALLY(count) \
    _Static_assert(__COUNTER__ == (count), "idem-gen saw other annotations than the compiler " \
                   "does; rerun it with the flags that the compiler gets")

/*
 * The arguments initialise each member of `*value_` in order. A member that idem-gen did not
 * see is left to be initialised by `end_`, whose type fits nothing else.
 */
struct idem_gen_saw_no_more_members { char nothing_; };
#define IDEM_EXPECT_MEMBERS(id, type, ...) \
    __attribute__((__unused__)) static inline void idem_members_##id( \
        type *value_, struct idem_gen_saw_no_more_members end_) \
    { \
        (void)value_; \
        (void)(struct { type value; __typeof__(end_) end; }){ __VA_ARGS__, end_ }; \
    }

/* Nothing can follow a flexible array, so this relies on -Wmissing-field-initializers. */
#define IDEM_EXPECT_FLEXIBLE_MEMBERS(id, type, ...) \
    __attribute__((__unused__)) static inline void idem_members_##id(type *value_) \
    { \
        (void)value_; \
        (void)(type){ __VA_ARGS__ }; \
    }

/* Zero, or a compile error. */
#define IDEM_EXPECT(condition) \
    (0 * sizeof(struct { _Static_assert(condition, IDEM_SEEN_DIFFERENTLY); char nothing_; }))

#define IDEM_MEMBER(holder, member) ((holder *)0)->member
#define IDEM_IS(value, type) __builtin_types_compatible_p(__typeof__(value), type)
#define IDEM_IS_POINTER(value) IDEM_IS(value, __typeof__(&*(value)))
#define IDEM_POINTS_TO(value, type) \
    (IDEM_IS(value, type *) || IDEM_IS(value, const type *) || IDEM_IS(value, volatile type *) || \
     IDEM_IS(value, const volatile type *))
#define IDEM_IS_BYTE(value) \
    (IDEM_IS(value, char) || IDEM_IS(value, unsigned char))

#define IDEM_NAMED(text) .name = text, .name_length = sizeof(text) - 1
#define IDEM_FIELD(text, holder, member) IDEM_NAMED(text), .offset = offsetof(holder, member)

#ifndef __cplusplus
#pragma GCC diagnostic ignored "-Wunused-const-variable"
static const idem_type idem_scalar_types[] = {
    { .kind = IDEM_KIND_INT, .size = 1 },
    { .kind = IDEM_KIND_INT, .size = 2 },
    { .kind = IDEM_KIND_INT, .size = 4 },
    { .kind = IDEM_KIND_INT, .size = 8 },
    { .kind = IDEM_KIND_UINT, .size = 1 },
    { .kind = IDEM_KIND_UINT, .size = 2 },
    { .kind = IDEM_KIND_UINT, .size = 4 },
    { .kind = IDEM_KIND_UINT, .size = 8 },
    { .kind = IDEM_KIND_BOOL, .size = sizeof(bool) },
    { .kind = IDEM_KIND_FLOAT, .size = sizeof(float) },
    { .kind = IDEM_KIND_FLOAT, .size = sizeof(double) },
    { .kind = IDEM_KIND_STRING, .size = sizeof(char *) },
};
#endif

/* An enum selects the integer type that the compiler gave it. */
#define IDEM_INTEGER_TYPE(value) \
    &idem_scalar_types[_Generic(value, \
        signed char: 0, short: 1, int: 2, long: sizeof(long) == 4 ? 2 : 3, long long: 3, \
        unsigned char: 4, unsigned short: 5, unsigned: 6, \
        unsigned long: sizeof(long) == 4 ? 6 : 7, unsigned long long: 7, \
        char: (char)-1 > 0 ? 4 : 0, bool: 8)]
#define IDEM_IS_UNSIGNED(value) \
    _Generic(value, unsigned char: 1, unsigned short: 1, unsigned: 1, unsigned long: 1, \
             unsigned long long: 1, bool: 1, char: (char)-1 > 0, default: 0)
#define IDEM_INTEGER_TYPE_WITH(value, ...) \
    &(const idem_type){ .kind = IDEM_IS_UNSIGNED(value) ? IDEM_KIND_UINT : IDEM_KIND_INT, \
                        .size = sizeof(value) + 0 * sizeof((value) | 0), __VA_ARGS__ }
#define IDEM_ENUMERATORS(list) .enumerators = list, .length = sizeof list / sizeof *list
#define IDEM_ENUM_TYPE(value, list) IDEM_INTEGER_TYPE_WITH(value, IDEM_ENUMERATORS(list))
#if defined __FLT32_MANT_DIG__ && defined __FLT32X_MANT_DIG__ && !defined __clang__
#define IDEM_OTHER_FLOATS , _Float32: 9, _Float64: 10, _Float32x: 10
#else
#define IDEM_OTHER_FLOATS
#endif
#define IDEM_FLOAT_TYPE(value) \
    &idem_scalar_types[_Generic(value, float: 9, double: 10 IDEM_OTHER_FLOATS)]
#define IDEM_STRING_TYPE(value) \
    &idem_scalar_types[11 + IDEM_EXPECT(IDEM_IS_POINTER(value) && IDEM_IS(*(value), char))]

#define IDEM_USUAL(like, ...) .usual = &(const __typeof__(like)){ __VA_ARGS__ }

#define IDEM_TYPE(its_kind, its_size, condition, ...) \
    &(const idem_type){ .kind = its_kind, .size = (its_size) + IDEM_EXPECT(condition), __VA_ARGS__ }

#define IDEM_CHAR_TYPE(value) IDEM_TYPE(IDEM_KIND_TEXT, 1, IDEM_IS(value, char), .length = 1)
#define IDEM_TEXT_TYPE(value) \
    IDEM_TYPE(IDEM_KIND_TEXT, sizeof(value), !IDEM_IS_POINTER(value) && IDEM_IS(*(value), char), \
              .length = sizeof(value))
#define IDEM_DECLARED_TEXT_TYPE(value) \
    IDEM_TYPE(IDEM_KIND_TEXT, sizeof(value), !IDEM_IS_POINTER(value) && sizeof(*(value)) == 1, \
              .length = sizeof(value), .is_text = true)
#define IDEM_DECLARED_STRING_TYPE(value) \
    &idem_scalar_types[11 + IDEM_EXPECT(IDEM_IS_POINTER(value) && sizeof(*(value)) == 1)]
#define IDEM_BYTES_TYPE(value) \
    IDEM_TYPE(IDEM_KIND_BYTES, sizeof(value), !IDEM_IS_POINTER(value) && IDEM_IS_BYTE(*(value)), \
              .length = sizeof(value))
#define IDEM_OPAQUE_TYPE(value) \
    IDEM_TYPE(IDEM_KIND_BYTES, sizeof(value), true, .length = sizeof(value))
#define IDEM_BLOB_TYPE(value) \
    IDEM_TYPE(IDEM_KIND_BLOB, sizeof(void *), \
              IDEM_POINTS_TO(value, void) || IDEM_POINTS_TO(value, char) || \
              IDEM_POINTS_TO(value, unsigned char), .length = 0)
#define IDEM_ARRAY_TYPE(value, of) \
    IDEM_TYPE(IDEM_KIND_ARRAY, sizeof(value), !IDEM_IS_POINTER(value), \
              .length = sizeof(value) / sizeof(*(value)), .element = of)
#define IDEM_FLEXIBLE_BYTES_TYPE(value) \
    IDEM_TYPE(IDEM_KIND_BYTES, 0, !IDEM_IS_POINTER(value) && IDEM_IS_BYTE(*(value)), \
              .length = IDEM_FLEXIBLE)
#define IDEM_FLEXIBLE_ARRAY_TYPE(value, of) \
    IDEM_TYPE(IDEM_KIND_ARRAY, 0, !IDEM_IS_POINTER(value), .length = IDEM_FLEXIBLE, .element = of)
#define IDEM_LIST_TYPE(value, of) \
    IDEM_TYPE(IDEM_KIND_LIST, sizeof(void *), IDEM_IS_POINTER(value), .element = of)
#define IDEM_OPTIONAL_TYPE(value, of) \
    IDEM_TYPE(IDEM_KIND_OPTIONAL, sizeof(void *), IDEM_IS_POINTER(value), .element = of)
#define IDEM_FLEXIBLE_OPTIONAL_TYPE(value, of) \
    IDEM_TYPE(IDEM_KIND_OPTIONAL, sizeof(void *), IDEM_IS_POINTER(value), .element = of, \
              .length = IDEM_FLEXIBLE)
#define IDEM_CUSTOM_TYPE(value, functions) \
    IDEM_TYPE(IDEM_KIND_CUSTOM, sizeof(value), true, .codec = &functions, \
              .alignment = __alignof__(__typeof__(value)))
#define IDEM_RECORD_TYPE(value, type, table) &table + IDEM_EXPECT(IDEM_IS(value, type))

/* Defines the idem_bit_field `name`. The holder may be const, or at any address if it is packed. */
#define IDEM_BIT_FIELD(name, holder, member) \
    typedef __typeof__((void)0, *(holder *)0) name##_holder __attribute__((__aligned__(1))); \
    static uint64_t name##_get(const void *holder_) \
    { \
        return (uint64_t)((const name##_holder *)holder_)->member; \
    } \
    static void name##_set(void *holder_, uint64_t value_) \
    { \
        ((name##_holder *)holder_)->member = value_; \
    } \
    static const idem_bit_field name = { name##_get, name##_set }

/*
 * Defines `symbol`, so that any other definition of it is a link error, which shows `why`. The
 * linker keeps one copy for each `owner`, which lets two maps share a command. The symbol is
 * thread-local, so that a call to it is a link error too.
 */
#define IDEM_RESERVE(why, symbol, owner) \
    __asm__(".ifndef \".L" symbol "." owner "\"\n" \
            ".set \".L" symbol "." owner "\", 1\n" \
            ".pushsection .tbss." why ",\"awTG\",%nobits,\"" symbol "." owner "\",comdat\n" \
            ".globl \"" symbol "\"\n" \
            "\"" symbol "\": .zero 1\n" \
            ".popsection\n" \
            ".endif")
#define IDEM_RESERVE_STORED_NAME(name, owner) \
    IDEM_RESERVE("two_commands_have_one_stored_name", "idem_stored_as_" name, owner)
#define IDEM_RESERVE_HANDLER_ID(id, owner) \
    IDEM_RESERVE("two_event_handlers_have_one_id", "idem_handler_id_" id, owner)
#define IDEM_RESERVE_KEY_FUNCTION(name) \
    IDEM_RESERVE("declare_this_in_a_header_that_idem_gen_reads", name, "unseen")

/* clang-format on */

#endif
