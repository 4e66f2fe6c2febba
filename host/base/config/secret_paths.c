#include "host/base/config/secret_paths.h"

static struct strings paths;

void secret_paths_add(const char *path)
{
    if (!strings_contain(&paths, path)) {
        strings_add(&paths, path);
    }
}

const struct strings *secret_paths(void)
{
    return &paths;
}
