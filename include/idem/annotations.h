/*
 * The annotations that idem-gen reads. In an included header, they expand to nothing for a
 * compiler. Included by <idem/idem.h>.
 */
#ifndef IDEM_ANNOTATIONS_H
#define IDEM_ANNOTATIONS_H

/* Not an annotation: keeps idem's own enums 32 bits wide, even under -fshort-enums. */
#define IDEM_ENUM32 __attribute__((__mode__(__SI__)))

/*
 * Each annotation takes a serial number. idem-gen looks into any number that it did not meet,
 * and its .idem.c files check that the compiler counts as many.
 */
#if defined IDEM_GENERATING || defined IDEM_TALLYING
#define IDEM_ANNOTATE(text) IDEM_NUMBERED(__COUNTER__, text)
#define IDEM_NUMBERED(serial, ...) IDEM_ATTRIBUTE(serial, __VA_ARGS__)
#else
#define IDEM_ANNOTATE(text) IDEM_AT_INCLUDE_LEVEL(__INCLUDE_LEVEL__)
#endif

/*
 * idem-gen never reads a source file, so an annotation in one would be lost, and is an error.
 * An editor may also open a header at level 0. These attributes only carry the test.
 */
#define IDEM_AT_INCLUDE_LEVEL(level) IDEM_PROBE_LEVEL(level)
#define IDEM_PROBE_LEVEL(level) IDEM_SECOND_OF(IDEM_LEVEL_##level, , )
#define IDEM_SECOND_OF(...) IDEM_SECOND(__VA_ARGS__)
#define IDEM_SECOND(first, second, ...) second
#if defined __clang__ && __clang_major__ >= 12
#define IDEM_LEVEL_0 , __attribute__((__annotate__("idem", IDEM_ONLY_IN_A_HEADER)))
#elif defined __GNUC__ && __GNUC__ >= 9
#define IDEM_LEVEL_0 , __attribute__((__copy__((char(*)[IDEM_ONLY_IN_A_HEADER])0)))
#endif
#define IDEM_FILE_ENDS(end) \
    (__builtin_strcmp(&("    " __FILE__)[sizeof("    " __FILE__) - sizeof(end)], end) == 0)
#define IDEM_IN_A_HEADER \
    (IDEM_FILE_ENDS(".h") || IDEM_FILE_ENDS(".hh") || IDEM_FILE_ENDS(".hpp") || \
     IDEM_FILE_ENDS(".hxx"))
#ifdef __cplusplus
extern "C++" {
template <bool in_a_header> struct idem_annotation {
    char move_this_annotation_to_a_header_that_idem_gen_reads[in_a_header ? 1 : -1];
};
}
#define IDEM_ONLY_IN_A_HEADER sizeof(idem_annotation<IDEM_IN_A_HEADER>)
#else
#define IDEM_ONLY_IN_A_HEADER \
    __extension__ sizeof(struct { \
        int move_this_annotation_to_a_header_that_idem_gen_reads : IDEM_IN_A_HEADER ? 1 : -1; \
    })
#endif

/*
 * Those that a source file may have. A command whose handler idem-gen did not see is an error
 * already, and g++ takes no attribute before an anonymous member.
 */
#if defined IDEM_GENERATING || defined IDEM_TALLYING
#define IDEM_ANNOTATE_ANYWHERE(text) IDEM_ANNOTATE(text)
#else
#define IDEM_ANNOTATE_ANYWHERE(text)
#endif

#if defined IDEM_LOCATING
#define IDEM_PRAGMA(words) _Pragma(#words)
#define IDEM_ATTRIBUTE(serial, text) IDEM_PRAGMA(GCC error "idem:" #serial)
#elif defined IDEM_GENERATING
#define IDEM_ATTRIBUTE(serial, ...) __attribute__((annotate("idem:" #serial __VA_ARGS__)))
/*
 * libclang cannot evaluate an attribute's arguments, so they are repeated in a member's type,
 * where it can. Their expanded text ties that member to the annotation.
 */
#define IDEM_ANNOTATE_CONSTANTS(text, ...) \
    IDEM_NUMBERED(__COUNTER__, text "\n" #__VA_ARGS__, __VA_ARGS__, sizeof(struct { \
                      __attribute__((annotate("idem-constants:" #__VA_ARGS__))) __typeof__( \
                          (_Bool[]){ __VA_ARGS__ }) constants; \
                  }))
#elif defined IDEM_TALLYING
#define IDEM_ATTRIBUTE(serial, text)
#endif

#ifndef IDEM_ANNOTATE_CONSTANTS
#define IDEM_ANNOTATE_CONSTANTS(text, ...) IDEM_ANNOTATE(text)
#endif

/* On a struct, after the `struct` keyword. */
#define IDEM_COMMAND IDEM_ANNOTATE("command")
#define IDEM_EVENT IDEM_ANNOTATE("event")
#define IDEM_TTL(...) IDEM_ANNOTATE_CONSTANTS("ttl:" #__VA_ARGS__, __VA_ARGS__)
#define IDEM_FORMERLY(...) IDEM_ANNOTATE("formerly:" #__VA_ARGS__)

/* On a command, an event, a route or a field. The closing ";" shows that no NUL cut the name short.
 */
#define IDEM_NAME(name) IDEM_ANNOTATE("name:" name ";")

/* On a field, before its type. */
#define IDEM_KEY IDEM_ANNOTATE("key")
#define IDEM_SCOPE IDEM_ANNOTATE("scope")
#define IDEM_LABEL IDEM_ANNOTATE("label")
#define IDEM_IGNORE IDEM_ANNOTATE_ANYWHERE("ignore")
#define IDEM_DEFAULT(...) IDEM_ANNOTATE_CONSTANTS("default:" #__VA_ARGS__, __VA_ARGS__)
#define IDEM_OPTIONAL IDEM_ANNOTATE("optional")
#define IDEM_COUNT(field) IDEM_ANNOTATE("count:" #field)
#define IDEM_TAG(field) IDEM_ANNOTATE_ANYWHERE("tag:" #field)
#ifdef IDEM_GENERATING
#define IDEM_CASE(...) IDEM_ANNOTATE_CONSTANTS("case:" #__VA_ARGS__, __VA_ARGS__)
#else
#define IDEM_CASE(...) IDEM_ANNOTATE_ANYWHERE("case")
#endif
#define IDEM_CODEC(pack, unpack) IDEM_ANNOTATE("codec:" #pack "," #unpack)
#define IDEM_BYTES IDEM_ANNOTATE("bytes")
#define IDEM_TEXT IDEM_ANNOTATE("text")
#define IDEM_FIXED IDEM_ANNOTATE("fixed")

/*
 * At file scope, with a semicolon: annotations for a type that is declared elsewhere, or for one
 * of its members. They hold wherever the type appears.
 */
#ifdef IDEM_GENERATING
#define IDEM_FOREIGN(type, ...) \
    extern char idem_foreign_[sizeof(struct { \
                                  type *of; \
                                  __VA_ARGS__ char idem_foreign_marks; \
                              }) > 0]
#define IDEM_FOREIGN_FIELD(type, member, ...) \
    IDEM_FOREIGN(type, __attribute__((annotate("idem-foreign:" #member))) __VA_ARGS__)
#elif defined IDEM_TALLYING
#define IDEM_FOREIGN(type, ...) __VA_ARGS__ struct idem_foreign_
#define IDEM_FOREIGN_FIELD(type, member, ...) IDEM_FOREIGN(type, __VA_ARGS__)
#else
#define IDEM_FOREIGN(type, ...) struct IDEM_ANNOTATE("foreign") idem_foreign_
#define IDEM_FOREIGN_FIELD(type, member, ...) IDEM_FOREIGN(type, __VA_ARGS__)
#endif

/* On a function. */
#define IDEM_HANDLER IDEM_ANNOTATE_ANYWHERE("handler")
#define IDEM_RERUN IDEM_ANNOTATE("rerun")
#define IDEM_DURABLE IDEM_ANNOTATE("durable")
#define IDEM_RECOVERY IDEM_ANNOTATE("recovery")
#define IDEM_TRANSACTIONAL IDEM_ANNOTATE("transactional")
#define IDEM_EVENT_HANDLER(id, consumer) IDEM_ANNOTATE("event-handler:" id "\n" consumer ";")
#define IDEM_AT_MOST_ONCE IDEM_ANNOTATE("at-most-once")
#define IDEM_IDEMPOTENT IDEM_ANNOTATE("idempotent")

/*
 * For <idem/http.h>: a pattern, then options. On an IDEM_HANDLER, those are status = 2xx and quick.
 * On another function, they are optional or forwarded, slow, and keep = "..."; and IDEM_TTL,
 * IDEM_RERUN and IDEM_NAME may go beside it.
 */
#define IDEM_ROUTE(...) IDEM_ROUTE_PARTS(__VA_ARGS__, )
#define IDEM_ROUTE_PARTS(pattern, ...) IDEM_ANNOTATE("route:" pattern "\n" #__VA_ARGS__)

#endif
