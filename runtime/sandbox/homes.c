#include "runtime/sandbox/homes.h"

#include "runtime/base/buffer.h"
#include "runtime/base/path.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *homes_locate(const char *homes, const char *root)
{
    /* FNV-1a. Homes are found by this name in every later release. */
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (const char *cursor = root; *cursor != '\0'; cursor++) {
        hash = (hash ^ (unsigned char)*cursor) * UINT64_C(0x100000001b3);
    }
    return text_format("%s/%.64s-%016" PRIx64, homes, path_last_name(root), hash);
}

bool homes_cover(const char *homes, const char *path)
{
    char *const root = memory_copy_text(path);
    bool covered = false;
    for (; !covered && root[0] != '\0'; *strrchr(root, '/') = '\0') {
        char *const home = homes_locate(homes, root);
        covered = access(home, F_OK) == 0 || errno != ENOENT;
        free(home);
    }
    free(root);
    return covered;
}
