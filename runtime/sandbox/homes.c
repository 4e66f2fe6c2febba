#include "runtime/sandbox/homes.h"

#include "runtime/base/buffer.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *homes_locate(const char *homes, const char *root)
{
    /* Homes are found by this name in every later release. */
    return text_format("%s/%.64s-%016" PRIx64, homes, path_last_name(root),
                       text_hash(TEXT_HASH_START, root));
}

static bool may_exist(const char *home)
{
    return access(home, F_OK) == 0 || errno != ENOENT;
}

bool homes_cover(const char *homes, const char *path)
{
    return homes_cover_by(homes, path, may_exist);
}

bool homes_cover_by(const char *homes, const char *path, bool (*exists)(const char *home))
{
    char *const root = memory_copy_text(path);
    bool covered = false;
    for (; !covered && root[0] != '\0'; *strrchr(root, '/') = '\0') {
        char *const home = homes_locate(homes, root);
        covered = exists(home);
        free(home);
    }
    free(root);
    return covered;
}
