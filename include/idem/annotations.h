/*
 * The annotations that idem-gen reads. They expand to nothing for a compiler.
 * Included by <idem/idem.h>.
 */
#ifndef IDEM_ANNOTATIONS_H
#define IDEM_ANNOTATIONS_H

#ifdef IDEM_GENERATING
/* The closing ";" shows that no NUL cut the text short. */
#define IDEM_ANNOTATE(text) __attribute__((annotate("idem:" text ";")))

/*
 * libclang cannot evaluate an attribute's arguments, so they are repeated in a member's type,
 * where it can. Their expanded text ties that member to the annotation.
 */
#define IDEM_ANNOTATE_CONSTANTS(text, ...) \
    __attribute__((annotate("idem:" text "\n" #__VA_ARGS__ ";", __VA_ARGS__, sizeof(struct { \
                                IDEM_ANNOTATE("constants:" #__VA_ARGS__) \
                                __typeof__((long long[]){ __VA_ARGS__ }) constants; \
                            }))))
#else
#define IDEM_ANNOTATE(text)
#define IDEM_ANNOTATE_CONSTANTS(text, ...)
#endif

/* On a struct, after the `struct` keyword. */
#define IDEM_COMMAND IDEM_ANNOTATE("command")
#define IDEM_TTL(...) IDEM_ANNOTATE_CONSTANTS("ttl:" #__VA_ARGS__, __VA_ARGS__)

/* On a command or a field. */
#define IDEM_NAME(name) IDEM_ANNOTATE("name:" name)

/* On a field, before its type. */
#define IDEM_KEY IDEM_ANNOTATE("key")
#define IDEM_SCOPE IDEM_ANNOTATE("scope")
#define IDEM_IGNORE IDEM_ANNOTATE("ignore")
#define IDEM_OPTIONAL IDEM_ANNOTATE("optional")
#define IDEM_COUNT(field) IDEM_ANNOTATE("count:" #field)
#define IDEM_TAG(field) IDEM_ANNOTATE("tag:" #field)
#define IDEM_CASE(...) IDEM_ANNOTATE_CONSTANTS("case:" #__VA_ARGS__, __VA_ARGS__)
#define IDEM_CODEC(pack, unpack) IDEM_ANNOTATE("codec:" #pack "," #unpack)

/* On a function. */
#define IDEM_HANDLER IDEM_ANNOTATE("handler")
#define IDEM_RERUN IDEM_ANNOTATE("rerun")
#define IDEM_TRANSACTIONAL IDEM_ANNOTATE("transactional")

#endif
