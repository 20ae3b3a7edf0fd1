#include "base/text.h"
#include "scan/scanner.h"

typedef struct member_search {
    scanner *scan;
    record *holder;
} member_search;

static enum CXChildVisitResult visit(CXCursor declaration, CXCursor parent, CXClientData data);

/* Returns the name. */
static const char *declare_name(scanner *scan, CXCursor declaration)
{
    const char *const name = take_string(clang_getCursorSpelling(declaration));
    place *const at = NEW(place, 0);
    if (!table_add(&scan->model->places_by_name, name, at))
        *at = place_of(scan, declaration);
    return name;
}

static enum CXVisitorResult scan_member(CXCursor field, CXClientData data)
{
    const member_search *const search = data;
    const CXType type = clang_getCursorType(field);
    member *const found = NEW(member, .type = scan_member_type(search->scan, type));
    found->name = take_string(clang_getCursorSpelling(field));
    found->place = place_of(search->scan, field);
    found->is_long = is_integer(innermost(found->type)) && scan_is_long(type);

    if (equal(found->name, FOREIGN_MARKS_NAME) && search->holder->members.count > 0) {
        scan_foreign(search->scan, field, search->holder->members.items[0]->type->target);
        search->holder->members.count = 0;
        search->holder->members.items = NULL;
        return CXVisit_Break;
    }

    site on = SITE_FIELD;
    if (clang_Cursor_isBitField(field)) {
        found->bit_width = (unsigned)clang_getFieldDeclBitWidth(field);
        if (!*found->name) {
            search->holder->has_unnamed_bits = true;
            scan_annotations(search->scan, field, SITE_OTHER, NULL);
            return CXVisit_Continue;
        }
    } else if (found->type->record && (!*found->name || clang_Cursor_isAnonymousRecordDecl(
                                                            clang_getTypeDeclaration(type)))) {
        found->name = "";
        found->type->record->is_anonymous_member = true;
        search->holder->has_unnamed_bits |= found->type->record->has_unnamed_bits;
        on = SITE_ANONYMOUS_MEMBER;
    }
    scan_annotations(search->scan, field, on, &found->annotations);
    LIST_APPEND(search->holder->members, found);
    record *const inner = innermost(found->type)->record;
    if (inner && !inner->tag && !inner->holder) {
        inner->holder = search->holder;
        inner->held_as = found->name;
    }
    search->holder->is_flexible =
        found->type->is_flexible || (found->type->record && found->type->record->is_flexible);
    return CXVisit_Continue;
}

static void scan_record(scanner *scan, CXCursor declaration)
{
    record *const found = record_at(scan, declaration);
    if (found->is_complete)
        return;
    scan_annotations(scan, declaration, found->is_union ? SITE_OTHER : SITE_STRUCT,
                     &found->annotations);
    found->place = place_of(scan, declaration);
    if (!clang_isCursorDefinition(declaration)) {
        if (found->annotations.count > 0 &&
            clang_Cursor_isNull(clang_getCursorDefinition(declaration)))
            LIST_APPEND(scan->model->records, found);
        return;
    }

    const CXType type = clang_getCursorType(declaration);
    found->is_complete = true;
    found->in_system_header = clang_Location_isInSystemHeader(clang_getCursorLocation(declaration));

    clang_visitChildren(declaration, visit, scan);

    /* Unlike clang_visitChildren(), this reaches anonymous members. */
    member_search search = { scan, found };
    clang_Type_visitFields(type, scan_member, &search);
    LIST_APPEND(scan->model->records, found);
}

static void scan_typedef(scanner *scan, CXCursor declaration)
{
    const char *const name = declare_name(scan, declaration);
    const CXType type = clang_getCanonicalType(clang_getTypedefDeclUnderlyingType(declaration));
    if (type.kind == CXType_Record) {
        record *const named = record_at(scan, clang_getTypeDeclaration(type));
        const bool is_plain =
            !clang_isConstQualifiedType(type) && !clang_isVolatileQualifiedType(type);
        if (named->tag ? is_plain && (!named->typedef_name || equal(name, named->tag))
                       : !named->typedef_name)
            named->typedef_name = name;
    }
    scan_annotations(scan, declaration, SITE_OTHER, NULL);
}

static function *function_at(scanner *scan, CXCursor declaration, CXType type)
{
    const char *const name = declare_name(scan, declaration);
    function *found = table_find(&scan->model->functions_by_name, name);
    if (!found) {
        found = NEW(function, .name = name, .place = place_of(scan, declaration));
        table_add(&scan->model->functions_by_name, name, found);
        LIST_APPEND(scan->model->functions, found);
    }
    if (!found->returns || (found->is_variadic && found->parameters.count == 0)) {
        found->returns = scan_type(scan, clang_getResultType(type));
        found->is_variadic = clang_isFunctionTypeVariadic(type);
        for (int i = 0; i < clang_getNumArgTypes(type); i++)
            LIST_APPEND(found->parameters, scan_type(scan, clang_getArgType(type, (unsigned)i)));
    }
    return found;
}

static void scan_function(scanner *scan, CXCursor declaration)
{
    const CXType type = clang_getCanonicalType(clang_getCursorType(declaration));
    scan_annotations(scan, declaration, SITE_FUNCTION,
                     &function_at(scan, declaration, type)->annotations);
}

/* A pointer to a function may have been meant as a key function. */
static void scan_variable(scanner *scan, CXCursor declaration)
{
    declare_name(scan, declaration);
    const CXType target =
        clang_getPointeeType(clang_getCanonicalType(clang_getCursorType(declaration)));
    if (target.kind == CXType_FunctionProto)
        function_at(scan, declaration, target)->is_variadic = true;
    scan_annotations(scan, declaration, SITE_OTHER, NULL);
}

static enum CXChildVisitResult visit(CXCursor declaration, CXCursor parent, CXClientData data)
{
    (void)parent;
    scanner *const scan = data;
    switch (declaration.kind) {
    case CXCursor_StructDecl:
    case CXCursor_UnionDecl:
        scan_record(scan, declaration);
        break;
    case CXCursor_TypedefDecl:
        scan_typedef(scan, declaration);
        break;
    case CXCursor_FunctionDecl:
        scan_function(scan, declaration);
        break;
    case CXCursor_EnumDecl:
        scan_annotations(scan, declaration, SITE_OTHER, NULL);
        return CXChildVisit_Recurse;
    case CXCursor_VarDecl:
        scan_variable(scan, declaration);
        break;
    case CXCursor_EnumConstantDecl:
        if (equal(declare_name(scan, declaration), TALLY_NAME))
            scan->model->tally = clang_getEnumConstantDeclValue(declaration);
        scan_annotations(scan, declaration, SITE_OTHER, NULL);
        break;
    default:
        break;
    }
    return CXChildVisit_Continue;
}

void scan_declarations(scanner *scan)
{
    clang_visitChildren(clang_getTranslationUnitCursor(scan->unit), visit, scan);
}
