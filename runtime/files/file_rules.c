#include "runtime/files/file_rules.h"

#include "runtime/base/memory.h"
#include "runtime/base/path.h"
#include "runtime/files/secret_names.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

static bool ends_with(const char *name, const char *suffix)
{
    const size_t length = strlen(name);
    return length >= strlen(suffix) && strcasecmp(name + length - strlen(suffix), suffix) == 0;
}

static bool passes_through(const char *path, const char *name)
{
    for (size_t length = 0; *path != '\0'; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if (length == strlen(name) && strncasecmp(path, name, length) == 0) {
            return true;
        }
    }
    return false;
}

enum file_verdict file_rules_judge(char *const *rules, const char *path, bool writing)
{
    const char *const name = path_last_name(path);
    if (writing && secret_kind_of_name(name) == SECRET_WHOLE) {
        return FILE_VERDICT_SECRET;
    }
    if (writing && (passes_through(path, ".git") || passes_through(path, ".sonbal"))) {
        return FILE_VERDICT_PROTECTED;
    }
    bool has_extensions = false;
    bool extension_listed = false;
    for (; *rules != NULL; rules++) {
        const char *const text = *rules + 1;
        if (**rules == FILE_RULE_EXTENSION) {
            has_extensions = true;
            extension_listed = extension_listed || ends_with(name, text);
        } else if (strcmp(text, name) == 0 || fnmatch(text, name, 0) == 0) {
            return FILE_VERDICT_ALLOWED;
        }
    }
    if (name[0] == '.') {
        return FILE_VERDICT_DOTFILE;
    }
    return has_extensions && !extension_listed ? FILE_VERDICT_EXTENSION : FILE_VERDICT_ALLOWED;
}
