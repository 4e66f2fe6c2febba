/* The kinds of project that Sonbal knows. One folder can be of several, or of none. */
#ifndef HOST_LAYERS_PROJECT_KIND_H
#define HOST_LAYERS_PROJECT_KIND_H

#include "runtime/base/buffer.h"

enum kind {
    KIND_PYTHON,
    KIND_NODE,
    KIND_C,
    KIND_RUST,
    KIND_GO,
    KIND_MAVEN,
    KIND_GRADLE,
    KIND_COUNT
};

struct kinds {
    bool has[KIND_COUNT];
};

/* Looks at the names in `root` and in its src folder. Returns false after logging. Blocks. */
bool kinds_detect(const char *root, struct kinds *kinds);

/* Their names, or "generic", joined by commas. The caller frees it. */
char *kinds_describe(struct kinds kinds);

/* Whether `root` has an entry at the relative path `name`. If that cannot be told, it logs an error
 * and exits, since a guess would choose the wrong installer or environment. So a server may call it
 * only while it starts. Blocks. */
bool kind_has_file(const char *root, const char *name);

#endif
