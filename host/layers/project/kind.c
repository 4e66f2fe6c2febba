#include "host/layers/project/kind.h"

#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const kind_names[KIND_COUNT] = {"Python", "Node",  "C",     "Rust",
                                                   "Go",     "Maven", "Gradle"};

struct sign {
    const char *pattern;
    enum kind kind;
    bool is_weak; /* Projects of any kind have scripts, so it counts only if nothing else does. */
};

static const struct sign signs[] = {
    {"pyproject.toml", KIND_PYTHON, false},
    {"setup.py", KIND_PYTHON, false},
    {"setup.cfg", KIND_PYTHON, false},
    {"Pipfile", KIND_PYTHON, false},
    {"Pipfile.lock", KIND_PYTHON, false},
    {"pylock*.toml", KIND_PYTHON, false},
    {"requirements.lock", KIND_PYTHON, false},
    {"*requirements*.txt", KIND_PYTHON, false},
    {"*.py", KIND_PYTHON, true},
    {"package.json", KIND_NODE, false},
    {"*.js", KIND_NODE, true},
    {"*.[cm]js", KIND_NODE, true},
    {"CMakeLists.txt", KIND_C, false},
    {"meson.build", KIND_C, false},
    {"configure.ac", KIND_C, false},
    {"*.[ch]", KIND_C, false},
    {"*.cc", KIND_C, false},
    {"*.cpp", KIND_C, false},
    {"Cargo.toml", KIND_RUST, false},
    {"go.mod", KIND_GO, false},
    {"go.work", KIND_GO, false},
    {"pom.xml", KIND_MAVEN, false},
    {"build.gradle", KIND_GRADLE, false},
    {"build.gradle.kts", KIND_GRADLE, false},
    {"settings.gradle", KIND_GRADLE, false},
    {"settings.gradle.kts", KIND_GRADLE, false},
};

static bool list(const char *folder, struct strings *names)
{
    const bool listed = locked_file_list(folder, names) || error_is_out_of_reach(errno);
    if (!listed) {
        log_error("%s: cannot list the folder: %s; try again", folder, strerror(errno));
    }
    return listed;
}

bool kinds_detect(const char *root, struct kinds *kinds)
{
    struct strings names = {0};
    char *const sources = text_format("%s/src", root);
    const bool listed = list(root, &names) && list(sources, &names);
    struct kinds strong = {0};
    struct kinds weak = {0};
    bool any_strong = false;
    for (size_t index = 0; index < names.count; index++) {
        for (const struct sign *sign = signs; sign < signs + COUNT_OF(signs); sign++) {
            if (fnmatch(sign->pattern, names.items[index], 0) == 0) {
                (sign->is_weak ? &weak : &strong)->has[sign->kind] = true;
                any_strong = any_strong || !sign->is_weak;
            }
        }
    }
    strings_free(&names);
    free(sources);
    *kinds = any_strong ? strong : weak;
    return listed;
}

char *kinds_describe(struct kinds kinds)
{
    struct buffer text = {0};
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        if (kinds.has[kind]) {
            buffer_printf(&text, "%s%s", text.length > 0 ? ", " : "", kind_names[kind]);
        }
    }
    return text.data != NULL ? text.data : memory_copy_text("generic");
}

bool kind_has_file(const char *root, const char *name)
{
    char *const path = text_format("%s/%s", root, name);
    const bool found = access(path, F_OK) == 0;
    if (!found && !error_is_out_of_reach(errno)) {
        log_error("%s: cannot tell whether it exists: %s; try again", path, strerror(errno));
        exit(EXIT_FAILURE);
    }
    free(path);
    return found;
}
