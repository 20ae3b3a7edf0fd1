/* The command line. Any word on it may be a password or a key, so none is ever quoted. */
#include "base/common.h"
#include "base/hex.h"
#include "ctl/ctl.h"
#include "ctl/output.h"
#include "store/open.h"
#include "store/url.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: idemctl show    [URL] RECORD [--payload] one record, with its labels or its result\n"
    "       idemctl list    [URL] [FILTER...]        unfinished records, oldest first\n"
    "       idemctl resolve [URL] RECORD OUTCOME     say how an abandoned attempt ended\n"
    "       idemctl forget  [URL] RECORD [--force]   delete a record, so that a retry runs\n"
    "       idemctl purge   [URL]                    delete expired rows\n"
    "       idemctl check   [URL]                    can the store's settings lose records?\n"
    "       idemctl outbox  [URL] [--payload]        unpublished events, and what holds them\n"
    "       idemctl discard [URL] --id ID            delete a held event, so that its key goes on\n"
    "\n"
    "URL is the store's; without it, IDEM_STORE is read.\n"
    "\n"
    "RECORD is --id ID, as `list` prints it, or else:\n"
    "  --command NAME    the stored name; --http NAME or --event NAME for those records\n"
    "  --key TEXT        one for each key field, in the order of their stored names\n"
    "  --scope TEXT      the same for scope fields\n"
    "  --key-hex HEX, --scope-hex HEX\n"
    "                    a part that is bytes\n"
    "  --namespace TEXT  the bus's name_space; also for `outbox` and `discard`\n"
    "\n"
    "FILTER is --command NAME, --label NAME=VALUE, --pending, or --abandoned, which\n"
    "includes --recoverable and --parked.\n"
    "\n"
    "OUTCOME is one of these, where a FILE of - is standard input:\n"
    "  --result JSON or --result-file FILE\n"
    "                    {} for an event, or with no result; with --lock, --header too\n"
    "  --reject MESSAGE --code N\n"
    "  --status N [--header 'NAME: VALUE']... [--body TEXT | --body-file FILE]\n"
    "                    a route's response\n"
    "\n"
    "  --lock FILE       idem-gen's lock file; with it, `resolve` checks a result, and both\n"
    "                    it and `show` use the JSON that a route answers with\n"
    "  --force           forget a finished, live or unreadable record too\n"
    "  --seal-keys FILE  the bus's seal_keys; without it, IDEM_SEAL_KEYS_FILE is read\n"
    "  --json            print one JSON value\n"
    "  --timeout-ms N    the limit on each request to the store (5000)\n"
    "  --help, --version\n"
    "\n"
    "Exit status: 0 done, 1 no such record, 2 wrong usage, 3 the store failed,\n"
    "4 the handler is still running, 5 the store can lose records, 6 it is finished.\n";

#define OPTIONS(X) \
    X(ID, "id", required_argument) \
    X(COMMAND, "command", required_argument) \
    X(HTTP, "http", required_argument) \
    X(EVENT, "event", required_argument) \
    X(NAMESPACE, "namespace", required_argument) \
    X(KEY, "key", required_argument) \
    X(KEY_HEX, "key-hex", required_argument) \
    X(SCOPE, "scope", required_argument) \
    X(SCOPE_HEX, "scope-hex", required_argument) \
    X(FORCE, "force", no_argument) \
    X(PENDING, "pending", no_argument) \
    X(ABANDONED, "abandoned", no_argument) \
    X(RECOVERABLE, "recoverable", no_argument) \
    X(PARKED, "parked", no_argument) \
    X(LABEL, "label", required_argument) \
    X(PAYLOAD, "payload", no_argument) \
    X(RESULT, "result", required_argument) \
    X(RESULT_FILE, "result-file", required_argument) \
    X(LOCK, "lock", required_argument) \
    X(REJECT, "reject", required_argument) \
    X(REJECT_CODE, "code", required_argument) \
    X(STATUS, "status", required_argument) \
    X(HEADER, "header", required_argument) \
    X(BODY, "body", required_argument) \
    X(BODY_FILE, "body-file", required_argument) \
    X(SEAL_KEYS, "seal-keys", required_argument) \
    X(JSON, "json", no_argument) \
    X(TIMEOUT, "timeout-ms", required_argument) \
    X(HELP, "help", no_argument) \
    X(VERSION, "version", no_argument)

/* getopt_long() returns 1 for a word that is no option. */
#define CODE(code, name, argument) code,
enum { WORD = 1, OPTIONS(CODE) };

#define OPTION(code, name, argument) { name, argument, NULL, code },
static const struct option options[] = { OPTIONS(OPTION){ 0 } };

#define BIT(code) (1U << ((code)-ID))
enum {
    NAMES = BIT(COMMAND) | BIT(HTTP) | BIT(EVENT),
    PARTS = BIT(KEY) | BIT(KEY_HEX) | BIT(SCOPE) | BIT(SCOPE_HEX),
    ADDRESS = NAMES | PARTS | BIT(NAMESPACE),
    RECORD = ADDRESS | BIT(ID),
    STATES = BIT(PENDING) | BIT(ABANDONED) | BIT(RECOVERABLE) | BIT(PARKED),
    RESULTS = BIT(RESULT) | BIT(RESULT_FILE),
    OUTCOMES = RESULTS | BIT(REJECT) | BIT(STATUS),
    BODIES = BIT(BODY) | BIT(BODY_FILE),
    RESPONSE = BODIES | BIT(HEADER),
    REPEATED = PARTS | BIT(LABEL) | BIT(HEADER),
    GENERAL = BIT(JSON) | BIT(TIMEOUT) | BIT(SEAL_KEYS),
};

typedef struct verb {
    const char *name;
    idem_ctl_command *command;
    unsigned options;
} verb;

static const verb verbs[] = {
    { "show", idem_ctl_show, GENERAL | RECORD | BIT(PAYLOAD) | BIT(LOCK) },
    { "resolve", idem_ctl_resolve,
      GENERAL | RECORD | OUTCOMES | RESPONSE | BIT(REJECT_CODE) | BIT(LOCK) },
    { "forget", idem_ctl_forget, GENERAL | RECORD | BIT(FORCE) },
    { "list", idem_ctl_list, GENERAL | BIT(COMMAND) | BIT(LABEL) | STATES },
    { "purge", idem_ctl_purge, GENERAL },
    { "check", idem_ctl_check, GENERAL },
    { "outbox", idem_ctl_outbox, GENERAL | BIT(NAMESPACE) | BIT(PAYLOAD) },
    { "discard", idem_ctl_discard, GENERAL | BIT(NAMESPACE) | BIT(ID) },
};

typedef struct parser {
    idem_ctl_request *request;
    const verb *verb;
    unsigned given;
    idem_bytes *keys, *scopes;
    idem_label *labels;
    idem_http_header *headers;
} parser;

#define MISUSE(...) idem_ctl_complain(IDEM_EXIT_USAGE, __VA_ARGS__)

static const char *name_of(int code)
{
    return options[code - ID].name;
}

static const char *first_of(unsigned set)
{
    return name_of(ID + __builtin_ctz(set));
}

/* In place. It takes hex as tools print it: either case, a 0x or \x first, a UUID's dashes. */
static bool read_hex(char *text, idem_bytes *bytes)
{
    static const char spacing[] = " \t\r\n-";
    unsigned char *const data = (unsigned char *)text;
    const char *next = text + strspn(text, " \t");
    if (idem_caseless_starts(next, "0x") || strncmp(next, "\\x", 2) == 0)
        next += 2;
    *bytes = (idem_bytes){ data, 0 };
    for (; *(next += strspn(next, spacing)); next += 2) {
        const int byte = idem_hex_byte(next);
        if (byte < 0)
            return false;
        data[bytes->size++] = (unsigned char)byte;
    }
    return true;
}

static idem_exit take_part(parser *state, int code, char *value)
{
    idem_address *const address = &state->request->address;
    const bool key = code == KEY || code == KEY_HEX;
    idem_bytes *const part =
        key ? &state->keys[address->key_count++] : &state->scopes[address->scope_count++];
    *part = (idem_bytes){ (const unsigned char *)value, strlen(value) };
    if ((code == KEY_HEX || code == SCOPE_HEX) && !read_hex(value, part))
        return MISUSE("--%s takes pairs of hex digits", name_of(code));
    if (part->size == 0 && key)
        return MISUSE("--%s is empty, and no record has an empty key", name_of(code));
    return IDEM_EXIT_OK;
}

/* In place. */
static char *trim(char *text)
{
    static const char spaces[] = " \t\r\n";
    text += strspn(text, spaces);
    for (char *end = text + strlen(text); end > text && strchr(spaces, end[-1]);)
        *--end = '\0';
    return text;
}

static idem_exit take_label(parser *state, char *value)
{
    char *const name = trim(strsep(&value, "="));
    if (!value || !*name)
        return MISUSE("--label takes NAME=VALUE");
    state->labels[state->request->filter.label_count++] = (idem_label){ name, value };
    return IDEM_EXIT_OK;
}

static idem_exit take_rejection(idem_error *rejection, int code, char *value)
{
    if (code == REJECT && strlen(value) >= sizeof rejection->message)
        return MISUSE("--reject takes at most %zu bytes", sizeof rejection->message - 1);
    if (code == REJECT) {
        memcpy(rejection->message, value, strlen(value) + 1);
        return IDEM_EXIT_OK;
    }
    value = trim(value);
    const bool negative = *value == '-';
    uint64_t magnitude;
    if (!idem_url_number(value + negative, (uint64_t)INT_MAX + negative, &magnitude))
        return MISUSE("--code takes a whole number that fits a C int");
    rejection->code = (int)(negative ? -(int64_t)magnitude : (int64_t)magnitude);
    return IDEM_EXIT_OK;
}

static idem_exit take_outcome(parser *state, int code, char *value)
{
    idem_ctl_request *const request = state->request;
    idem_http_response *const response = &request->response;
    uint64_t status;
    const char *name;
    switch (code) {
    case RESULT:
        request->result = value;
        return IDEM_EXIT_OK;
    case RESULT_FILE:
        request->result_file = value;
        return IDEM_EXIT_OK;
    case LOCK:
        request->lock_file = value;
        return IDEM_EXIT_OK;
    case STATUS:
        if (!idem_url_number(trim(value), 599, &status) || status < 200)
            return MISUSE("--status takes a number from 200 to 599");
        response->status = (int)status;
        return IDEM_EXIT_OK;
    case HEADER:
        name = trim(strsep(&value, ":"));
        if (!value)
            return MISUSE("--header takes 'NAME: VALUE'");
        state->headers[response->header_count++] = (idem_http_header){ name, trim(value) };
        return IDEM_EXIT_OK;
    case BODY:
        response->body = value;
        response->body_size = strlen(value);
        return IDEM_EXIT_OK;
    case BODY_FILE:
        request->body_file = value;
        return IDEM_EXIT_OK;
    default:
        return take_rejection(&request->rejection, code, value);
    }
}

static idem_exit take_option(parser *state, int code, char *value)
{
    idem_ctl_request *const request = state->request;
    if (value && state->given & BIT(code) & ~(unsigned)REPEATED)
        return MISUSE("--%s is given twice", name_of(code));
    state->given |= BIT(code);
    if (!value)
        return IDEM_EXIT_OK;

    idem_bytes id;
    switch (code) {
    case ID:
        if (!read_hex(value, &id) || id.size != sizeof request->identity.id.bytes)
            return MISUSE("--id takes the 32 hex digits of a record's id");
        memcpy(request->identity.id.bytes, id.data, id.size);
        return IDEM_EXIT_OK;
    case COMMAND:
    case HTTP:
    case EVENT:
        request->address.name = value;
        request->address.kind = code == HTTP    ? IDEM_RECORD_OF_HTTP
                                : code == EVENT ? IDEM_RECORD_OF_EVENT
                                                : IDEM_RECORD_OF_COMMAND;
        return IDEM_EXIT_OK;
    case NAMESPACE:
        request->address.name_space = value;
        return IDEM_EXIT_OK;
    case TIMEOUT:
        if (!idem_url_number(value, INT_MAX, &request->timeout_ms) || request->timeout_ms == 0)
            return MISUSE("--timeout-ms takes a whole number from 1 to %d", INT_MAX);
        return IDEM_EXIT_OK;
    case SEAL_KEYS:
        request->keys_file = value;
        return IDEM_EXIT_OK;
    case LABEL:
        return take_label(state, value);
    default:
        return BIT(code) & PARTS ? take_part(state, code, value) : take_outcome(state, code, value);
    }
}

static idem_exit take_word(parser *state, const char *word, int position)
{
    if (strchr(word, ':') && !state->request->url) {
        state->request->url = word;
        return IDEM_EXIT_OK;
    }
    if (state->verb)
        return MISUSE("argument %d is not expected: give one store URL, such as sqlite:PATH, and "
                      "name a record with --command and --key",
                      position);
    if (idem_caseless_equal(word, "help"))
        return take_option(state, HELP, NULL);
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
        if (idem_caseless_equal(word, verbs[i].name))
            state->verb = &verbs[i];
    return state->verb ? IDEM_EXIT_OK
                       : MISUSE("argument %d is none of show, list, resolve, forget, purge, check, "
                                "outbox and discard",
                                position);
}

static idem_exit take_all(parser *state, int argc, char **argv)
{
    idem_exit outcome = IDEM_EXIT_OK;
    while (outcome == IDEM_EXIT_OK) {
        const int position = optind;
        const int code = getopt_long(argc, argv, "-:h", options, NULL);
        if (code == -1)
            break;
        if (code == WORD)
            outcome = take_word(state, optarg, position);
        else if (code == ':')
            outcome = MISUSE("--%s needs a value", name_of(optopt));
        else if (code == '?' && optopt >= ID && optopt <= VERSION)
            outcome = MISUSE("--%s takes no value", name_of(optopt));
        else if (code == '?')
            outcome = MISUSE("argument %d is no option of idemctl; see idemctl --help", position);
        else
            outcome = take_option(state, code == 'h' ? HELP : code, optarg);
    }
    for (int i = optind; i < argc && outcome == IDEM_EXIT_OK; i++)
        outcome = take_word(state, argv[i], i);
    return outcome;
}

static idem_exit identify(const parser *state)
{
    idem_ctl_request *const request = state->request;
    const unsigned names = state->given & NAMES;
    if (state->given & BIT(ID))
        return state->given & ADDRESS
                   ? MISUSE("--id names a record by itself, so --%s cannot go with it",
                            first_of(state->given & ADDRESS))
                   : IDEM_EXIT_OK;
    if (names & (names - 1))
        return MISUSE("give only one of --command, --http and --event");
    if (!names || request->address.key_count == 0)
        return MISUSE("`%s` needs a record: --command NAME and --key KEY, or --id ID",
                      state->verb->name);
    /* A record that 0.1 stored under a UUID with capitals is the one that a dispatch would meet. */
    idem_identity *const identity = &request->identity;
    identity->id = idem_canonical_record_id(&request->address);
    identity->former_id = idem_record_id(&request->address);
    identity->has_former = !idem_digest_equal(&identity->id, &identity->former_id);
    return IDEM_EXIT_OK;
}

static idem_exit check_outcome(unsigned given)
{
    if (__builtin_popcount(given & OUTCOMES) != 1)
        return MISUSE("`resolve` needs one of --result, --result-file, --reject and --status");
    if (!(given & BIT(REJECT)) != !(given & BIT(REJECT_CODE)))
        return MISUSE("--reject and --code go together");
    if (given & BODIES && !(given & BIT(STATUS)))
        return MISUSE("--%s goes only with --status", first_of(given & BODIES));
    if (given & BIT(HEADER) && !(given & (BIT(STATUS) | BIT(LOCK))))
        return MISUSE("--header goes only with --status, or with a result and --lock");
    if (given & BIT(LOCK) && !(given & RESULTS))
        return MISUSE("--lock goes only with a result");
    if ((given & BODIES) == BODIES)
        return MISUSE("give only one of --body and --body-file");
    return IDEM_EXIT_OK;
}

static uint64_t states_of(unsigned given)
{
    return (given & BIT(PENDING) ? IDEM_UNFINISHED_PENDING : 0U) |
           (given & BIT(ABANDONED) ? IDEM_UNSETTLED : 0U) |
           (given & BIT(RECOVERABLE) ? IDEM_UNFINISHED_RECOVERABLE : 0U) |
           (given & BIT(PARKED) ? IDEM_UNFINISHED_PARKED : 0U);
}

static idem_exit conclude(const parser *state)
{
    idem_ctl_request *const request = state->request;
    if (!state->verb)
        return MISUSE("say what to do: show, list, resolve, forget, purge, check, outbox or "
                      "discard; see idemctl --help");
    if (state->given & ~state->verb->options)
        return MISUSE("--%s does not go with `%s`", first_of(state->given & ~state->verb->options),
                      state->verb->name);
    if (!request->url)
        request->url = getenv("IDEM_STORE");
    if (!request->url || !*request->url)
        return MISUSE("no store is named: give its URL, or set IDEM_STORE");

    request->command = state->verb->command;
    request->json = state->given & BIT(JSON);
    request->force = state->given & BIT(FORCE);
    request->payload = state->given & BIT(PAYLOAD);
    request->filter.states = states_of(state->given);
    request->filter.name = request->address.name;
    if (!request->keys_file)
        request->keys_file = getenv("IDEM_SEAL_KEYS_FILE");
    if (state->verb->options & OUTCOMES && check_outcome(state->given) != IDEM_EXIT_OK)
        return IDEM_EXIT_USAGE;
    if (request->command == idem_ctl_show && request->lock_file && !(state->given & BIT(COMMAND)))
        return MISUSE("`show --lock` needs --command, since a finished record has no name");
    if (request->command == idem_ctl_discard)
        return state->given & BIT(ID) ? IDEM_EXIT_OK
                                      : MISUSE("`discard` needs --id ID, as `outbox` prints it");
    return state->verb->options & BIT(ID) ? identify(state) : IDEM_EXIT_OK;
}

idem_exit idem_ctl_read_arguments(idem_ctl_request *request, int argc, char **argv)
{
    idem_bytes *const parts = idem_arena_alloc(request->memory, 2 * (size_t)argc * sizeof *parts);
    idem_label *const labels = idem_arena_alloc(request->memory, (size_t)argc * sizeof *labels);
    idem_http_header *const headers =
        idem_arena_alloc(request->memory, (size_t)argc * sizeof *headers);
    if (!parts || !labels || !headers)
        return idem_ctl_complain(IDEM_EXIT_FAULT, "out of memory");
    parser state = { .request = request,
                     .keys = parts,
                     .scopes = parts + argc,
                     .labels = labels,
                     .headers = headers };
    request->filter = (idem_list_options){ .size = sizeof request->filter,
                                           .labels = labels,
                                           .all_namespaces = 1 };
    request->response.headers = headers;
    request->address =
        (idem_address){ .name_space = "", .keys = state.keys, .scopes = state.scopes };
    request->timeout_ms = IDEM_DEFAULT_TIMEOUT_MS;

    const idem_exit outcome = take_all(&state, argc, argv);
    if (outcome != IDEM_EXIT_OK)
        return outcome;
    if (!(state.given & (BIT(HELP) | BIT(VERSION))))
        return conclude(&state);
    fputs(state.given & BIT(HELP) ? help : "idemctl " IDEM_VERSION "\n", stdout);
    return IDEM_EXIT_OK;
}
