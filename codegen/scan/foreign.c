/* IDEM_FOREIGN and IDEM_FOREIGN_FIELD, and the typedef names that they can speak of. */
#include "base/text.h"
#include "scan/scanner.h"

#define PATH_PREFIX "idem-foreign:"

static CXType unelaborated(CXType type)
{
    return type.kind == CXType_Elaborated ? clang_Type_getNamedType(type) : type;
}

typedef struct known_alias {
    alias alias;
    CXType resolved; /* as the last typedef in its chain spells it */
} known_alias;

/* If `*written` is a typedef, returns that and looks through it. */
static alias *take_alias(scanner *scan, CXType *written)
{
    *written = unelaborated(*written);
    if (written->kind != CXType_Typedef)
        return NULL;
    const CXCursor declaration = clang_getTypeDeclaration(*written);
    const char *const name = take_string(clang_getCursorSpelling(declaration));
    known_alias *known = table_find(&scan->aliases, name);
    if (!known) {
        known = NEW(known_alias, { .name = name }, clang_getTypedefDeclUnderlyingType(declaration));
        known->alias.next = take_alias(scan, &known->resolved);
        table_add(&scan->aliases, name, known);
    }
    *written = known->resolved;
    return &known->alias;
}

/* Levels are copied, so that each can be given its name. */
static const c_type *named(scanner *scan, const c_type *type, CXType written)
{
    alias *const name = take_alias(scan, &written);
    if (type->record && type->record->size == 0) {
        const long long size = clang_Type_getSizeOf(written);
        type->record->size = size > 0 ? (size_t)size : 0;
    }
    if (!name && !type->target)
        return type;

    c_type *const copy = NEW(c_type, 0);
    *copy = *type;
    copy->alias = name;
    if (written.kind != CXType_Pointer && written.kind != CXType_ConstantArray &&
        written.kind != CXType_IncompleteArray && type->target)
        written = clang_getCanonicalType(written);
    if (type->target)
        copy->target = named(scan, type->target,
                             type->kind == TYPE_POINTER ? clang_getPointeeType(written)
                                                        : clang_getArrayElementType(written));
    return copy;
}

const c_type *scan_member_type(scanner *scan, CXType written)
{
    return named(scan, scan_type(scan, written), written);
}

static enum CXChildVisitResult find_path(CXCursor child, CXCursor parent, CXClientData path)
{
    (void)parent;
    const char *const text = take_string(clang_getCursorSpelling(child));
    if (child.kind == CXCursor_AnnotateAttr && starts_with(text, PATH_PREFIX))
        *(const char **)path = text + strlen(PATH_PREFIX);
    return CXChildVisit_Continue;
}

void scan_foreign(scanner *scan, CXCursor marks, const c_type *type)
{
    foreign *const found = NEW(foreign, .type = type, .place = place_of(scan, marks));
    clang_visitChildren(marks, find_path, (void *)&found->path);
    scan_annotations(scan, marks, found->path ? SITE_FIELD : SITE_TYPE, &found->annotations);
    LIST_APPEND(scan->model->foreigns, found);
}
