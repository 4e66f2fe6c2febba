#include "host/base/config/helper_program.h"

#include "runtime/base/buffer.h"
#include "runtime/system/system.h"

#include <libgen.h>
#include <stdlib.h>

char *helper_program_path(const char *name)
{
    /* It is found once, since an upgrade can later remove the running executable's name. */
    static char *prefix;
    if (prefix == NULL) {
        char *const executable = system_executable_path();
        /* Another installation's helpers must not stand in. */
        prefix =
            memory_copy_text(executable != NULL ? dirname(dirname(executable)) : "/nonexistent");
        free(executable);
    }
    return text_format("%s/" HELPER_FOLDER "/%s", prefix, name);
}
