/* Runs a program's tests, with one server for them all. */
#include "database.h"

#include <criterion/criterion.h>
#include <criterion/options.h>

int main(int argc, char **argv)
{
    struct criterion_test_set *tests = criterion_initialize();
    bool passed = true;
    if (criterion_handle_args(argc, argv, true)) {
        database_start_server();
        passed = criterion_run_all_tests(tests);
        database_stop_server();
    }
    criterion_finalize(tests);
    return !passed;
}
