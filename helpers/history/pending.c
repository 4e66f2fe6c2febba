#include "helpers/history/pending.h"

#include "helpers/history/watch.h"
#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    PATHS_MAX = 20000,
    PATH_BYTES_MAX = 4 * 1024 * 1024,
    WATCHED_BYTES_MAX = 16 * 1024 * 1024,
    LEFT_OUT_WATCHES_MAX = 4096,
    LEFT_OUT_DEPTH_MAX = 8,
};

struct watched {
    int watch;
    bool is_left_out; /* Then `path` is that of the outermost folder that is left out. */
    char *path;       /* NULL once the watch has ended. */
};

static struct {
    int queue;
    size_t allowance;
    struct watched *watched; /* In the order of their numbers. */
    size_t count;
    size_t capacity;
    size_t live;
    size_t left_out;
    size_t watched_bytes;
    json_t *paths;
    size_t path_bytes;
    bool all;
} pending = {.queue = -1, .all = true};

void pending_use_queue(int queue)
{
    pending.queue = queue;
    pending.allowance = watch_allowance();
}

bool pending_has_queue(void)
{
    return pending.queue >= 0;
}

bool pending_name_is_draft(const char *name)
{
    return text_starts_with(name, ".sonbal-draft");
}

/* The index of the watch, or of where it belongs. */
static size_t place_of(int watch)
{
    size_t low = 0;
    for (size_t high = pending.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (pending.watched[middle].watch < watch) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void forget(struct watched *watched)
{
    if (watched->path != NULL) {
        pending.live--;
        pending.left_out -= watched->is_left_out;
        pending.watched_bytes -= strlen(watched->path);
        free(watched->path);
        watched->path = NULL;
    }
}

/* Drops the ended watches, and grows the table if it is still half full. */
static void make_room(void)
{
    size_t kept = 0;
    for (size_t index = 0; index < pending.count; index++) {
        if (pending.watched[index].path != NULL) {
            pending.watched[kept++] = pending.watched[index];
        }
    }
    pending.count = kept;
    if (2 * kept >= pending.capacity) {
        pending.capacity = 2 * kept + 64;
        pending.watched = memory_resize(pending.watched, pending.capacity * sizeof(struct watched));
    }
}

static bool add_watch(int file, const char *path, bool is_left_out)
{
    const bool has_room =
        pending.live < pending.allowance && pending.watched_bytes < WATCHED_BYTES_MAX;
    const int watch = pending.queue >= 0 && has_room ? watch_add(pending.queue, file) : -1;
    if (watch < 0) {
        return false;
    }
    if (pending.count == pending.capacity) {
        make_room();
    }
    const size_t place = place_of(watch);
    struct watched *const watched = &pending.watched[place];
    if (place < pending.count && watched->watch == watch) {
        forget(watched);
    } else {
        memmove(watched + 1, watched, (pending.count++ - place) * sizeof *watched);
    }
    *watched = (struct watched){watch, is_left_out, memory_copy_text(path)};
    pending.live++;
    pending.left_out += is_left_out;
    pending.watched_bytes += strlen(path);
    return true;
}

void pending_watch(int file, const char *path)
{
    if (!add_watch(file, path, false)) {
        pending.all = true;
    }
}

static void watch_below(int folder, const char *path, unsigned depth, size_t *budget)
{
    DIR *const listing = depth < LEFT_OUT_DEPTH_MAX ? io_open_listing(folder, ".", 0) : NULL;
    const struct dirent *entry = NULL;
    while (listing != NULL && *budget > 0 && (entry = io_next_entry(listing)) != NULL) {
        const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
        int inner = entry->d_type == DT_DIR ? openat(folder, entry->d_name, flags) : -1;
        if (inner >= 0 && add_watch(inner, path, true)) {
            --*budget;
            watch_below(inner, path, depth + 1, budget);
        }
        io_close(&inner);
    }
    if (listing != NULL) {
        closedir(listing);
    }
}

void pending_watch_left_out(int folder, const char *path)
{
    const size_t most = size_min(LEFT_OUT_WATCHES_MAX, pending.allowance / 4);
    size_t budget = most > pending.left_out ? most - pending.left_out : 0;
    if (add_watch(folder, path, true)) {
        watch_below(folder, path, 0, &budget);
    }
}

void pending_watch_for_wakeup(int folder)
{
    if (pending.queue < 0 || watch_add_names(pending.queue, folder) < 0) {
        pending.all = true;
    }
}

void pending_add(const char *path, unsigned looks)
{
    pending.paths = pending.paths != NULL ? pending.paths : json_object();
    json_t *const known = json_object_get(pending.paths, path);
    if (known != NULL) {
        json_integer_set(known, json_integer_value(known) | looks);
    } else if (json_object_size(pending.paths) < PATHS_MAX && pending.path_bytes < PATH_BYTES_MAX) {
        json_object_set_new_nocheck(pending.paths, path, json_integer(looks));
        pending.path_bytes += strlen(path);
    } else {
        pending.all = true;
    }
}

void pending_add_all(void)
{
    pending.all = true;
}

void pending_remove(const char *path)
{
    json_object_del(pending.paths, path);
}

struct strings pending_list_unnamed(void)
{
    struct strings found = {0};
    const char *path = NULL;
    const json_t *looks = NULL;
    json_object_foreach (pending.paths, path, looks) {
        if (path_last_name(path)[0] == '#' && (json_integer_value(looks) & LOOK_TOUCHED) == 0) {
            strings_add(&found, path);
        }
    }
    return found;
}

static void on_event(int watch, enum watch_event event, const char *name)
{
    const size_t place = place_of(watch);
    struct watched *const watched = place < pending.count && pending.watched[place].watch == watch
                                        ? &pending.watched[place]
                                        : NULL;
    pending.all |= event == WATCH_OVERFLOW;
    if (watched == NULL || watched->path == NULL || pending_name_is_draft(name)) {
        return;
    }
    const unsigned looks = event == WATCH_NEW_FOLDER ? LOOK_INSIDE
                           : event == WATCH_WRITTEN  ? LOOK_REREAD
                                                     : 0;
    if (event == WATCH_ENDED) {
        pending.all |= watched->path[0] == '\0';
        forget(watched);
    } else if (watched->is_left_out) {
        pending_add(watched->path, LOOK_TOUCHED | (looks & LOOK_INSIDE));
    } else if (watched->path[0] == '\0' && name[0] == '\0') {
        pending_add(".", 0);
    } else {
        char *const path = text_format(
            watched->path[0] != '\0' && name[0] != '\0' ? "%s/%s" : "%s%s", watched->path, name);
        pending_add(path, looks);
        free(path);
    }
}

void pending_collect(void)
{
    if (pending.queue >= 0) {
        watch_read(pending.queue, on_event);
    }
}

bool pending_is_empty(void)
{
    return !pending.all && json_object_size(pending.paths) == 0;
}

json_t *pending_take(bool *all)
{
    json_t *const paths = pending.paths != NULL ? pending.paths : json_object();
    *all = pending.all;
    pending.paths = NULL;
    pending.path_bytes = 0;
    pending.all = pending.queue < 0;
    return paths;
}
