#include "host/layers/sandbox/secret_hint.h"

#include "runtime/base/path.h"
#include "runtime/files/secret_names.h"

#include <stdlib.h>
#include <string.h>

static const char *const errors[] = {"o such file",          "ENOENT",
                                     "ead-only file system", "esource busy",
                                     "dangling symlink",     "failed to insert into database",
                                     "cannot open"};

static bool names_secret(char *line)
{
    bool found = false;
    for (const char *word = NULL; !found && (word = strsep(&line, " \t\r:,()'\"`")) != NULL;) {
        found = secret_kind_of_name(path_last_name(word)) != SECRET_NONE;
    }
    return found;
}

void secret_hint_add(struct bytes output, struct result *result)
{
    char *const text = text_format("%.*s", (int)output.length, output.data);
    char *rest = text;
    bool found = false;
    for (char *line = NULL; !found && (line = strsep(&rest, "\n")) != NULL;) {
        bool is_error = false;
        for (size_t index = 0; index < COUNT_OF(errors); index++) {
            is_error |= strstr(line, errors[index]) != NULL;
        }
        found = is_error && names_secret(line);
    }
    if (found) {
        result_note(
            result,
            "Sandbox: a file with a secret's name is hidden if the user wrote it. It then seems to "
            "be "
            "missing, and cannot be changed or added to git. Pass the values that you need in "
            "another "
            "way, or ask the user to name the file under secrets.show in the global sandbox.json.");
    }
    free(text);
}
