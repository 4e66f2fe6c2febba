#include "runtime/task/confinement.h"

void confinement_add(struct confinement *confinement, enum term_kind kind, const char *path)
{
    strings_take(&confinement->terms, text_format("%c%s", (char)kind, path));
}

struct strings confinement_paths(const struct confinement *confinement, enum term_kind kind)
{
    struct strings paths = {0};
    for (size_t index = 0; index < confinement->terms.count; index++) {
        if (confinement->terms.items[index][0] == (char)kind) {
            strings_add(&paths, confinement->terms.items[index] + 1);
        }
    }
    return paths;
}
