#include "runtime/sandbox/strays.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { NAMES_MAX = 4, NAME_BYTES_MAX = 80, ENTRIES_MAX = 4096 };

static bool leads_to_root(const struct mount *mount, const char *root)
{
    return mount->kind == MOUNT_PRIVATE && path_beneath(mount->path, root) != NULL;
}

/* The private folder of which `mount` is a part: the home or /tmp. */
static const struct mount *whole_of(const struct layout *layout, const struct mount *mount)
{
    const struct mount *above = NULL;
    while ((above = layout_above(layout, mount->path)) != NULL && above->kind == MOUNT_PRIVATE &&
           path_beneath(above->source, mount->source) != NULL) {
        mount = above;
    }
    return mount;
}

void strays_close_folders(struct layout *layout, const char *root)
{
    for (size_t index = 0; index < layout->count; index++) {
        struct mount *const mount = &layout->mounts[index];
        if (leads_to_root(mount, root)) {
            /* Programs keep their caches in the home's dot folders, and Go its modules in ~/go. */
            const char *const rest = path_beneath(whole_of(layout, mount)->path, mount->path);
            mount->is_sealed = rest[0] != '.' && strcmp(rest, "go") != 0;
        }
    }
}

static bool has_changed_since(int folder, const char *name, struct timespec start, bool *is_folder)
{
    struct statx status;
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_CTIME | STATX_BTIME, &status) !=
        0) {
        return false;
    }
    *is_folder = S_ISDIR(status.stx_mode);
    /* A folder changes with each file that is made in it, so only a new one counts. */
    const struct statx_timestamp time =
        *is_folder && (status.stx_mask & STATX_BTIME) != 0 ? status.stx_btime : status.stx_ctime;
    return (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0 &&
           (time.tv_sec != start.tv_sec ? time.tv_sec > start.tv_sec
                                        : time.tv_nsec >= start.tv_nsec);
}

static void describe_folder(const struct mount *mount, bool is_home, bool holds_root,
                            struct timespec start, struct buffer *note)
{
    DIR *const listing = io_open_listing(AT_FDCWD, mount->path, 0);
    const struct dirent *entry = NULL;
    unsigned found = 0;
    for (unsigned count = 0;
         listing != NULL && count < ENTRIES_MAX && (entry = io_next_entry(listing)) != NULL;
         count++) {
        const struct bytes name = bytes_of_text(entry->d_name);
        bool is_folder = false;
        /* A name with a dot is mostly a program's own. */
        if ((name.data[0] != '.' || holds_root) &&
            has_changed_since(dirfd(listing), name.data, start, &is_folder) &&
            (name.data[0] != '.' || !is_folder) && found++ < NAMES_MAX) {
            buffer_printf(note, "%s%s/",
                          found > 1          ? ", "
                          : note->length > 0 ? " "
                                             : "",
                          mount->path);
            text_append_escaped(note, (struct bytes){name.data, text_fit(name, NAME_BYTES_MAX)},
                                TEXT_ESCAPE_CONTROLS);
        }
    }
    if (found > 0) {
        buffer_printf(note,
                      "%s went to the sandbox's private %s%s, and not beside the project. Move "
                      "what the user needs into the project.",
                      found > NAMES_MAX ? " and more" : "",
                      is_home ? "home, which the user has at " : "/tmp, which ends with the server",
                      is_home ? mount->source : "");
    }
    if (listing != NULL) {
        closedir(listing);
    }
}

/* Files are dated by a clock that moves in ticks. A command that started in this one would take
 * what was just described for its own. */
static void await_next_tick(void)
{
    struct timespec tick;
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    tick.tv_nsec *= 2;
    nanosleep(&tick, NULL);
}

void strays_describe(const struct layout *layout, const char *root, struct timespec start,
                     struct buffer *note)
{
    const size_t length = note->length;
    for (size_t index = 0; index < layout->count; index++) {
        const struct mount *const mount = &layout->mounts[index];
        if (leads_to_root(mount, root) && !mount->is_sealed) {
            const bool is_home = strcmp(whole_of(layout, mount)->path, "/tmp") != 0;
            const bool holds_root = strchr(path_beneath(mount->path, root), '/') == NULL;
            if (is_home || holds_root) {
                describe_folder(mount, is_home, holds_root, start, note);
            }
        }
    }
    if (note->length > length) {
        await_next_tick();
    }
}
