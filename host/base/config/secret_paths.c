#include "host/base/config/secret_paths.h"

static struct strings paths;

void secret_paths_add(const char *path)
{
    strings_add_once(&paths, path);
}

const struct strings *secret_paths(void)
{
    return &paths;
}
