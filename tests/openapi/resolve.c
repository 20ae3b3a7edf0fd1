/* resolve SERVICE IDEMCTL LOCK: a route's JSON result, given to idemctl, replays the same. */
#include "support/http/program.h"

#define ADA "X-Customer: ada\r\n"
#define BODY \
    "{\"meta\":{\"usually\":\"BY_GIRO\"},\"basket\":{\"serial\":18446744073709551615,\"floor\":-" \
    "4," \
    "\"share\":0.1,\"größe\":\"L\",\"digest\":\"AAECAwT/\",\"photo\":\"/w==\",\"grid\":[[1]]," \
    "\"parts\":[{\"spare\":{}}],\"tip\":0,\"flag\":true,\"holder\":\"Zoë\",\"is_named\":true," \
    "\"ticket\":2}}"

static answer buy(program shop, const char *headers, int status)
{
    const answer got = client_ask(shop.port, "POST /shops/7/purchases", headers, BODY);
    if (got.status != status)
        test_die(__FILE__, __LINE__, got.text);
    return got;
}

#define RESOLVE(key, ...) \
    test_wait(test_spawn((const char *const[]){ argv[2], "resolve", url, "--command", "purchase", \
                                                "--scope", "ada", "--key", key, "--result", \
                                                __VA_ARGS__, NULL }, \
                         NULL))

int main(int argc, char **argv)
{
    const char *const url = getenv("IDEM_TEST_URL");
    REQUIRE(argc == 4 && url);
    const program shop = PROGRAM(argv[1], url, "PORT");
    const answer first = buy(shop, ADA KEY("first"), 201);
    const char *const result = first.text + first.body_at;
    REQUIRE(strstr(result, "\"usually\":\"BY_BANK\"") && strstr(result, "\"photo\":\"/w==\""));

    buy(shop, ADA KEY("typed") "X-Abandon: 1\r\n", 500);
    REQUIRE(RESOLVE("typed", result, "--header", "Location: /1") == 2);
    REQUIRE(RESOLVE("typed", result, "--lock", argv[3], "--header", "Content-Length: 1") == 2);
    REQUIRE(RESOLVE("typed", result, "--lock", argv[3], "--header", "Location: /1") == 0);
    answer replay = buy(shop, ADA KEY("typed"), 201);
    REQUIRE(strstr(replay.text, REPLAYED) && strstr(replay.text, "\r\nLocation: /1\r\n"));
    REQUIRE(strcmp(replay.text + replay.body_at, result) == 0);

    buy(shop, ADA KEY("untyped") "X-Abandon: 1\r\n", 500);
    REQUIRE(RESOLVE("untyped", result) == 0);
    replay = buy(shop, ADA KEY("untyped"), 201);
    REQUIRE(strstr(replay.text, REPLAYED) && strcmp(replay.text + replay.body_at, result) == 0);
    program_stop(shop);
    return 0;
}
