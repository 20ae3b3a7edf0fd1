/*
 * The annotations that idem-gen reads. They expand to nothing for a compiler.
 * Included by <idem/idem.h>.
 */
#ifndef IDEM_ANNOTATIONS_H
#define IDEM_ANNOTATIONS_H

#ifdef IDEM_GENERATING
#define IDEM_ANNOTATE(text) __attribute__((annotate("idem:" text)))
#else
#define IDEM_ANNOTATE(text)
#endif

/* On a struct, after the `struct` keyword. */
#define IDEM_COMMAND IDEM_ANNOTATE("command")
#define IDEM_TTL(...) IDEM_ANNOTATE("ttl:" #__VA_ARGS__)

/* On a command or a field. */
#define IDEM_NAME(name) IDEM_ANNOTATE("name:" name)

/* On a field. */
#define IDEM_KEY IDEM_ANNOTATE("key")
#define IDEM_SCOPE IDEM_ANNOTATE("scope")
#define IDEM_IGNORE IDEM_ANNOTATE("ignore")
#define IDEM_OPTIONAL IDEM_ANNOTATE("optional")
#define IDEM_COUNT(field) IDEM_ANNOTATE("count:" #field)
#define IDEM_TAG(field) IDEM_ANNOTATE("tag:" #field)
#define IDEM_CASE(...) IDEM_ANNOTATE("case:" #__VA_ARGS__)
#define IDEM_CODEC(pack, unpack) IDEM_ANNOTATE("codec:" #pack "," #unpack)

/* On a function. */
#define IDEM_HANDLER IDEM_ANNOTATE("handler")
#define IDEM_RERUN IDEM_ANNOTATE("rerun")
#define IDEM_TRANSACTIONAL IDEM_ANNOTATE("transactional")

#endif
