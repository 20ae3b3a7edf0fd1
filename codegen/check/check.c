#include "check/check.h"

#include "check/checks.h"

plan *check_model(const model *source, const char *prefix)
{
    plan *const into = NEW(plan, .model = source);
    LIST_FOREACH (const annotation, mark, source->annotations)
        if (mark->site == SITE_FUNCTION && mark->place.file && mark->place.file->named)
            into->has_own_handler = true;

    expand_undefined_macros(source);
    apply_foreign_declarations(source);
    find_counted_tails(source);
    check_annotation_sites(source);
    summarise_records(source);
    check_commands(into);
    check_formers(into);
    check_events(into);
    check_defaults(into);
    check_routes(into);
    check_unstored_records(into);
    check_annotations_used(into);
    if (prefix)
        check_name_is_free(into, format("%s_map", prefix));
    if (prefix && into->event_handlers.count > 0)
        check_name_is_free(into, format("%s_events", prefix));
    if (prefix && into->routes.count > 0) {
        check_name_is_free(into, format("%s_routes", prefix));
        check_name_is_free(into, format("%s_route_count", prefix));
    }

    if (error_count() == 0 && into->commands.count + into->events.count +
                                      into->event_handlers.count + into->routes.count ==
                                  0) {
        report((place){ 0 }, "nothing-to-generate",
               "the headers declare no command, event or route");
        advise((place){ 0 }, "mark a struct IDEM_COMMAND; if one is under #if, give idem-gen the "
                             "compiler's -D flags after '--'");
    }
    return into;
}
