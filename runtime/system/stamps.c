#include "runtime/system/stamps.h"

#include "runtime/base/memory.h"
#include "runtime/base/path.h"
#include "runtime/system/system.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

enum {
    STAMPS_MAX = 256,
    REMEMBERED_MAX = 64,
    SECOND_NS = 1000 * 1000 * 1000,
    /* The kernel's clock for files advances at least every 10 ms. */
    TICK_NS = 50 * 1000 * 1000,
};

struct stamp {
    char *path;
    bool follows_link;
    enum stamp_scope scope;
    struct path_status status;
};

static struct remembered {
    char *key;
    struct stamps stamps;
} remembered[REMEMBERED_MAX];

static bool is_current(const struct stamp *stamp)
{
    const struct path_status *const then = &stamp->status;
    struct path_status now;
    return system_cached_status(stamp->path, stamp->follows_link, &now) && now.mode == then->mode &&
           now.owner == then->owner && now.device == then->device && now.inode == then->inode &&
           now.birth_ns == then->birth_ns &&
           (stamp->scope == STAMP_IDENTITY ||
            (now.size == then->size && now.change_ns == then->change_ns));
}

/* A time with no fraction may come from a file system that stores whole seconds. */
static bool is_recent(int64_t change_ns, struct timespec now)
{
    const int64_t step_ns = TICK_NS + (change_ns % SECOND_NS == 0 ? SECOND_NS : 0);
    return change_ns + step_ns > (int64_t)now.tv_sec * SECOND_NS + now.tv_nsec;
}

static void add(struct stamps *stamps, struct stamp stamp, struct timespec start)
{
    const bool is_known = !stamps->is_incomplete && stamps->count < STAMPS_MAX &&
                          system_local_status(stamp.path, stamp.follows_link, &stamp.status);
    if (is_known && is_current(&stamp) &&
        (stamp.scope == STAMP_IDENTITY || !is_recent(stamp.status.change_ns, start))) {
        stamps->items = memory_resize(stamps->items, (stamps->count + 1) * sizeof stamp);
        stamps->items[stamps->count++] = stamp;
        if (S_ISLNK(stamp.status.mode)) {
            add(stamps, (struct stamp){memory_copy_text(stamp.path), true, stamp.scope, {0}},
                start);
        }
        return;
    }
    /* tmpfs does not cache that a name is missing, but making the file would change its folder. */
    if (is_known && stamp.status.mode == 0 && !stamp.follows_link) {
        add(stamps, (struct stamp){path_parent(stamp.path), false, STAMP_CONTENTS, {0}}, start);
    } else {
        stamps->is_incomplete = true;
    }
    free(stamp.path);
}

void stamps_add(struct stamps *stamps, const char *path, enum stamp_scope scope)
{
    struct timespec start;
    clock_gettime(CLOCK_REALTIME, &start);
    add(stamps, (struct stamp){memory_copy_text(path), false, scope, {0}}, start);
}

bool stamps_are_current(const struct stamps *stamps)
{
    bool current = stamps->count > 0 && !stamps->is_incomplete;
    for (size_t index = 0; current && index < stamps->count; index++) {
        current = is_current(&stamps->items[index]);
    }
    return current;
}

void stamps_free(struct stamps *stamps)
{
    for (size_t index = 0; index < stamps->count; index++) {
        free(stamps->items[index].path);
    }
    free(stamps->items);
    *stamps = (struct stamps){0};
}

/* Returns the place of `key`, or else the last place. */
static size_t find(const char *key)
{
    size_t index = 0;
    while (index + 1 < REMEMBERED_MAX &&
           (remembered[index].key == NULL || strcmp(remembered[index].key, key) != 0)) {
        index++;
    }
    return index;
}

void stamps_remember(const char *key, struct stamps *stamps)
{
    const size_t index = find(key);
    free(remembered[index].key);
    stamps_free(&remembered[index].stamps);
    memmove(remembered + 1, remembered, index * sizeof *remembered);
    remembered[0] = (struct remembered){memory_copy_text(key), *stamps};
    *stamps = (struct stamps){0};
}

bool stamps_recall(const char *key)
{
    const struct remembered *const found = &remembered[find(key)];
    return found->key != NULL && strcmp(found->key, key) == 0 && stamps_are_current(&found->stamps);
}
