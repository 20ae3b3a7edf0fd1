/*
 * The annotations that idem-gen reads. They expand to nothing for a compiler.
 * Included by <idem/idem.h>.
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
#define IDEM_ANNOTATE(text)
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
#define IDEM_IGNORE IDEM_ANNOTATE("ignore")
#define IDEM_DEFAULT(...) IDEM_ANNOTATE_CONSTANTS("default:" #__VA_ARGS__, __VA_ARGS__)
#define IDEM_OPTIONAL IDEM_ANNOTATE("optional")
#define IDEM_COUNT(field) IDEM_ANNOTATE("count:" #field)
#define IDEM_TAG(field) IDEM_ANNOTATE("tag:" #field)
#define IDEM_CASE(...) IDEM_ANNOTATE_CONSTANTS("case:" #__VA_ARGS__, __VA_ARGS__)
#define IDEM_CODEC(pack, unpack) IDEM_ANNOTATE("codec:" #pack "," #unpack)

/* On a function. */
#define IDEM_HANDLER IDEM_ANNOTATE("handler")
#define IDEM_RERUN IDEM_ANNOTATE("rerun")
#define IDEM_DURABLE IDEM_ANNOTATE("durable")
#define IDEM_RECOVERY IDEM_ANNOTATE("recovery")
#define IDEM_TRANSACTIONAL IDEM_ANNOTATE("transactional")
#define IDEM_EVENT_HANDLER(id, consumer) IDEM_ANNOTATE("event-handler:" id "\n" consumer ";")
#define IDEM_AT_MOST_ONCE IDEM_ANNOTATE("at-most-once")
#define IDEM_IDEMPOTENT IDEM_ANNOTATE("idempotent")

/*
 * On a function, for <idem/http.h>: a pattern, then any of required, optional or forwarded, and
 * keep = "...". IDEM_TTL, IDEM_RERUN and IDEM_NAME may go beside it.
 */
#define IDEM_ROUTE(...) IDEM_ROUTE_PARTS(__VA_ARGS__, )
#define IDEM_ROUTE_PARTS(pattern, ...) IDEM_ANNOTATE("route:" pattern "\n" #__VA_ARGS__)

#endif
