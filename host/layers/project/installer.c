#include "host/layers/project/installer.h"

#include "host/base/config/folders.h"
#include "host/layers/project/lock.h"
#include "runtime/base/path.h"

#include <stdlib.h>
#include <string.h>

/* From the home folder. */
static const char *const program_folders[] = {".local/bin", ".cargo/bin", ".bun/bin",
                                              ".local/share/pnpm"};

/* A tool that is written in Python is a link to ENVIRONMENT/bin/NAME, and needs all of that. */
static void add_environment(const char *program, struct strings *paths)
{
    char *const real = realpath(program, NULL);
    char *const end = real != NULL ? strrchr(real, '/') : NULL;
    const size_t length = strlen("/bin");
    if (end != NULL && (size_t)(end - real) > length && memcmp(end - length, "/bin", length) == 0) {
        *(end - length) = '\0';
        if (kind_has_file(real, "pyvenv.cfg") && path_beneath(real, folders()->home) == NULL) {
            strings_add(paths, real);
        }
    }
    free(real);
}

struct toolchain installer_find(enum kind kind, const char *root)
{
    struct toolchain found = {0};
    const struct lock lock = lock_find(kind, root);
    const bool is_run = lock.format != NULL && lock.format->script != NULL;
    for (size_t index = 0; is_run && found.programs == NULL && index < COUNT_OF(program_folders);
         index++) {
        char *const folder = text_format("%s/%s", folders()->home, program_folders[index]);
        char *const program = path_search(folder, lock.format->tool);
        if (program != NULL) {
            found.programs = memory_copy_text(folder);
            strings_take(&found.folders, program);
            add_environment(program, &found.folders);
        }
        free(folder);
    }
    free(lock.name);
    return found;
}
