/* idem-gen against clang merely parsing the same header. Arguments: idem-gen, idem's headers. */
#include "bench/measure.h"
#include "support/process.h"

#include <stdio.h>

/* Every command is keyed and has a result of its own; one in four has a key function and a TTL. */
static void write_header(const char *path, int commands)
{
    FILE *const out = fopen(path, "w");
    REQUIRE(out);
    fputs("#include <idem/idem.h>\n", out);
    for (int i = 0; i < commands; i++) {
        const int by_function = i % 4 == 0;
        fprintf(
            out,
            "typedef struct IDEM_COMMAND %s {\n"
            "    %s const char *request_id;\n"
            "    IDEM_SCOPE uint64_t account;\n"
            "    int64_t amount;\n"
            "    char currency[4];\n"
            "} command_%d;\n"
            "typedef struct { char id[24]; int64_t amount; } result_%d;\n"
            "IDEM_HANDLER idem_status handle_%d(idem_call *, const command_%d *, result_%d *);\n",
            by_function ? "IDEM_TTL(7 * 86400)" : "", by_function ? "" : "IDEM_KEY", i, i, i, i, i);
        if (by_function)
            fprintf(out, "const char *command_%d_idempotency_key(const command_%d *);\n", i, i);
    }
    REQUIRE(fclose(out) == 0);
}

static double milliseconds_to_run(void *argv)
{
    const double start = bench_seconds();
    REQUIRE(test_wait(test_spawn(argv, NULL)) == 0);
    return 1000 * (bench_seconds() - start);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    const test_folder folder = test_folder_make();
    char header[128];
    char output[128];
    snprintf(header, sizeof header, "%s/commands.h", folder.path);
    snprintf(output, sizeof output, "%s/commands", folder.path);
    const char *generate[] = { argv[1], "-o", output, header, "--", "-I", argv[2], NULL };
    /* Included, as by a program: in the main file, each annotation would cost clang a check. */
    const char *parse[] = { "clang", "-fsyntax-only", "-xc", "/dev/null", "-include", header,
                            "-I",    argv[2],         NULL };

    static const int sizes[] = { 3, 1000, 10000 };
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        char work[32];
        snprintf(work, sizeof work, "%d commands", sizes[i]);
        write_header(header, sizes[i]);
        bench_compare(work, "ms", sizes[i] < 10000 ? 9 : 3,
                      (const bench_contender[]){
                          { "idem-gen", milliseconds_to_run, generate },
                          { "clang -fsyntax-only", milliseconds_to_run, parse },
                          { 0 },
                      });
    }
    test_folder_remove(&folder);
    return 0;
}
