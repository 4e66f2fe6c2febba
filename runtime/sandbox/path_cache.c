#include "runtime/sandbox/path_cache.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/files/secret_names.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/quiet.h"
#include "runtime/system/changes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <search.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    NODES_MAX = 4 * 1000 * 1000,
    PATTERNS_MAX = 62,
    /* A job that never stops changing files must not keep a refresh from ending. */
    EVENT_READS_MAX = 256,
    /* After this many looks at missing names, those that no plan asks for again are dropped. */
    MISSES_MAX = 128,
};

/* It stands in for the patterns that have no bit of their own. */
#define SELECT_EVERYTHING ((path_selection)2)

static struct {
    struct path_node top;
    size_t node_count;
    size_t misses;
    int inotify;
    int mounts;
    void *by_watch; /* The watched nodes, for tsearch. */
    struct strings patterns;
    struct path_cache_state state;
    void (*progress)(void);
} cache = {.top = {.name = "", .mode = S_IFDIR, .watch = -1, .looked = true}};

static int compare_names(const void *first, const void *second)
{
    return strcmp(((const struct path_node *)first)->name,
                  ((const struct path_node *)second)->name);
}

static int compare_watches(const void *first, const void *second)
{
    return ((const struct path_node *)first)->watch - ((const struct path_node *)second)->watch;
}

static struct path_node *node_at(void *const *slot)
{
    return slot != NULL ? *(struct path_node *const *)slot : NULL;
}

void path_cache_open(void)
{
    cache.inotify = changes_open();
    cache.mounts = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
}

int path_cache_descriptor(void)
{
    return cache.inotify;
}

void path_cache_set_progress(void (*callback)(void))
{
    cache.progress = callback;
}

void path_cache_report_progress(void)
{
    if (cache.progress != NULL) {
        cache.progress();
    }
}

struct path_node *path_cache_top(void)
{
    return &cache.top;
}

static void append_path(struct buffer *path, const struct path_node *node)
{
    if (node->parent != NULL) {
        append_path(path, node->parent);
        buffer_append_text(path, "/");
        buffer_append_text(path, node->name);
    }
}

char *path_node_path(const struct path_node *node)
{
    struct buffer path = {0};
    append_path(&path, node);
    return path.data != NULL ? path.data : memory_copy_text("/");
}

static void mark_unwatched(struct path_node *node)
{
    node->is_unwatched = cache.state.is_polled = true;
}

static bool is_local(const struct path_node *node, const char *path)
{
    const struct path_node *const parent = node->parent;
    if (parent != NULL && parent->watch >= 0 && parent->device == node->device) {
        return true;
    }
    int file = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    const bool local = file >= 0 && changes_are_local(file);
    io_close(&file);
    return local;
}

/* The watch comes before the reading that it covers, so that no change falls in between. */
static void watch(struct path_node *node)
{
    if (node->watch >= 0 || node->is_unwatched) {
        return;
    }
    /* A write through a mapping is announced only as the close that ends it. */
    const uint32_t events = S_ISDIR(node->mode) ? IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR
                                                : IN_MODIFY | IN_CLOSE_WRITE;
    char *const path = path_node_path(node);
    /* IN_MASK_CREATE fails for an inode that another node watches, as a bind mount can cause. */
    node->watch = is_local(node, path) ? inotify_add_watch(cache.inotify, path,
                                                           events | IN_DONT_FOLLOW | IN_MASK_CREATE)
                                       : -1;
    free(path);
    if (node->watch < 0) {
        mark_unwatched(node);
    } else if (tsearch(node, &cache.by_watch, compare_watches) == NULL) {
        memory_exhausted();
    }
}

void path_node_unsurvey(struct path_node *node)
{
    for (; node != NULL && node->is_surveyed; node = node->parent) {
        node->is_surveyed = false;
    }
}

static void remove_node(struct path_node *node);

/* Drops all that was known of the file that had this name. */
static void forget(struct path_node *node)
{
    for (struct path_node *child = LIST_FIRST(&node->children), *next; child != NULL;
         child = next) {
        next = LIST_NEXT(child, sibling);
        remove_node(child);
    }
    if (node->watch >= 0) {
        tdelete(node, &cache.by_watch, compare_watches);
        inotify_rm_watch(cache.inotify, node->watch);
    }
    free(node->link);
    node->link = NULL;
    node->watch = -1;
    path_node_unsurvey(node);
    node->listed = 0;
    node->looked = node->is_unwatched = false;
}

static void remove_node(struct path_node *node)
{
    forget(node);
    if (node->referrer != NULL) {
        *node->referrer = NULL;
    }
    tdelete(node, &node->parent->by_name, compare_names);
    LIST_REMOVE(node, sibling);
    cache.node_count--;
    free(node);
}

static struct path_node *find_child(struct path_node *folder, const char *name)
{
    return node_at(tfind(&(struct path_node){.name = name}, &folder->by_name, compare_names));
}

static struct path_node *obtain_child(struct path_node *folder, const char *name)
{
    struct path_node *node = find_child(folder, name);
    if (node == NULL) {
        const size_t size = strlen(name) + 1;
        node = memory_allocate(sizeof *node + size);
        *node =
            (struct path_node){.name = memcpy(node + 1, name, size), .parent = folder, .watch = -1};
        if (tsearch(node, &folder->by_name, compare_names) == NULL) {
            memory_exhausted();
        }
        LIST_INSERT_HEAD(&folder->children, node, sibling);
        path_node_unsurvey(folder);
        cache.node_count++;
    }
    return node;
}

void path_node_look(struct path_node *node)
{
    if (node->looked) {
        return;
    }
    path_cache_report_progress();
    char *const path = path_node_path(node);
    struct stat status = {0};
    char link[PATH_MAX] = "";
    const bool found = lstat(path, &status) == 0 &&
                       (!S_ISLNK(status.st_mode) || readlink(path, link, sizeof link - 1) > 0);
    const int error = found ? 0 : errno;
    if (!found && error != ENOENT && error != ENOTDIR) {
        /* Nothing announces that a folder has been opened, or that a disk works again. */
        sandbox_fail_if_unsure(path);
        mark_unwatched(node->parent);
    }
    if (!found || status.st_dev != node->device || status.st_ino != node->inode) {
        forget(node);
    }
    free(node->link);
    node->link = link[0] != '\0' ? memory_copy_text(link) : NULL;
    cache.misses += !found;
    node->error = error;
    node->mode = found ? status.st_mode : 0;
    node->device = status.st_dev;
    node->inode = status.st_ino;
    node->looked = true;
    free(path);
}

struct path_node *path_node_child(struct path_node *folder, const char *name)
{
    watch(folder);
    struct path_node *const node = obtain_child(folder, name);
    path_node_look(node);
    return node;
}

void path_node_depend_on_contents(struct path_node *file)
{
    watch(file);
}

path_selection path_cache_select(const char *pattern)
{
    size_t index = 0;
    while (index < cache.patterns.count && strcmp(cache.patterns.items[index], pattern) != 0) {
        index++;
    }
    if (index == PATTERNS_MAX) {
        return SELECT_EVERYTHING;
    }
    if (index == cache.patterns.count) {
        strings_add(&cache.patterns, pattern);
    }
    return (path_selection)4 << index;
}

static bool is_selected(path_selection selection, const char *name, bool may_be_folder)
{
    bool selected = (selection & SELECT_EVERYTHING) != 0 ||
                    ((selection & PATH_SELECT_FOLDERS) != 0 &&
                     (may_be_folder || secret_kind_of_name(name) != SECRET_NONE));
    for (size_t index = 0; !selected && index < cache.patterns.count; index++) {
        selected = (selection & (path_selection)4 << index) != 0 &&
                   path_name_fits(cache.patterns.items[index], name);
    }
    return selected;
}

static bool add_entries(struct path_node *folder, DIR *entries, path_selection selection)
{
    const struct dirent *entry = NULL;
    while (cache.node_count < NODES_MAX && (errno = 0, entry = readdir(entries)) != NULL) {
        const char *const name = entry->d_name;
        const bool may_be_folder = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            is_selected(selection, name, may_be_folder)) {
            obtain_child(folder, name);
            path_cache_report_progress();
        }
    }
    return entry == NULL && errno == 0;
}

bool path_node_list(struct path_node *folder, path_selection selection)
{
    if ((selection & ~folder->listed) == 0) {
        return true;
    }
    watch(folder);
    char *const path = path_node_path(folder);
    DIR *const entries = opendir(path);
    /* A running command may have removed the folder since it was looked at. */
    const bool listed = entries != NULL ? add_entries(folder, entries, selection)
                                        : errno == ENOENT || errno == ENOTDIR;
    if (cache.node_count >= NODES_MAX) {
        sandbox_fail("the rules' wildcards cover more than %d folders and files, at %s; narrow "
                     "them, or remove some of those",
                     NODES_MAX, path);
    } else if (listed) {
        folder->listed |= selection;
    } else if (errno != ENOENT) {
        sandbox_fail_if_unsure(path);
        mark_unwatched(folder);
    }
    if (entries != NULL) {
        closedir(entries);
    }
    free(path);
    return listed;
}

/* Has the entries of each unwatched folder, or of every folder, read again. A child keeps its own
 * children for as long as it is found to be the same file. */
static void doubt(struct path_node *folder, bool everything)
{
    const bool doubted = everything || folder->is_unwatched;
    folder->listed = doubted ? 0 : folder->listed;
    folder->is_unwatched = false;
    if (doubted) {
        path_node_unsurvey(folder);
    }
    for (struct path_node *child = LIST_FIRST(&folder->children), *next; child != NULL;
         child = next) {
        next = LIST_NEXT(child, sibling);
        if (everything || (doubted && !S_ISDIR(child->mode))) {
            remove_node(child);
        } else {
            child->looked &= !doubted;
            doubt(child, false);
        }
    }
}

/* No event comes for a name that stays missing, so nothing else would ever remove its node. */
static void remove_missing(struct path_node *folder)
{
    for (struct path_node *child = LIST_FIRST(&folder->children), *next; child != NULL;
         child = next) {
        next = LIST_NEXT(child, sibling);
        if (child->looked && child->error == ENOENT) {
            remove_node(child);
        } else {
            remove_missing(child);
        }
    }
}

static void note_replacement(void)
{
    cache.state.changes++;
    cache.state.replacements++;
}

static void take_entry_event(struct path_node *folder, const struct inotify_event *event)
{
    struct path_node *const node = find_child(folder, event->name);
    /* The last that is heard of a name after RENAME_EXCHANGE can be that it was moved away. */
    const bool appeared = (event->mask & (IN_CREATE | IN_MOVE)) != 0;
    if (node != NULL && node->looked) {
        note_replacement();
    }
    if (node != NULL) {
        remove_node(node);
    }
    if (appeared && is_selected(folder->listed, event->name, (event->mask & IN_ISDIR) != 0)) {
        cache.state.changes++;
        if (cache.node_count < NODES_MAX) {
            obtain_child(folder, event->name);
        } else {
            folder->listed = 0;
            path_node_unsurvey(folder);
        }
    }
}

/* Returns false if some events were lost. */
static bool take_event(const struct inotify_event *event)
{
    struct path_node *const node =
        node_at(tfind(&(struct path_node){.watch = event->wd}, &cache.by_watch, compare_watches));
    if (node != NULL && event->len > 0) {
        take_entry_event(node, event);
    } else if (node != NULL && node->parent != NULL) {
        /* The file was written, or the watch has ended along with its file. */
        forget(node);
        note_replacement();
    }
    return (event->mask & IN_Q_OVERFLOW) == 0;
}

static bool take_events(void)
{
    alignas(struct inotify_event) static char events[64 * 1024];
    bool complete = true;
    for (int reads = 0; cache.inotify >= 0; reads++) {
        const ssize_t length = read(cache.inotify, events, sizeof events);
        if (length < 0 || reads == EVENT_READS_MAX) {
            return complete && length < 0 && errno == EAGAIN;
        }
        for (size_t at = 0; at < (size_t)length;) {
            const struct inotify_event *const event = (const struct inotify_event *)(events + at);
            complete &= take_event(event);
            at += sizeof *event + event->len;
        }
    }
    return complete;
}

struct path_cache_state path_cache_refresh(void)
{
    struct pollfd mounts = {.fd = cache.mounts, .events = POLLPRI};
    const uint64_t replacements = cache.state.replacements;
    const bool remounted = cache.mounts < 0 || poll(&mounts, 1, 0) != 0;
    const uint64_t changes = cache.state.changes;
    const bool was_quiet = quiet_set(false);
    const bool lost = !take_events() || remounted;
    cache.state.mount_changes += remounted;
    if (lost || cache.state.is_polled) {
        doubt(&cache.top, lost);
        note_replacement();
        cache.state.is_polled = false;
    }
    /* After a replacement, every plan and watch asks again for the names that it depends on. */
    if (cache.state.replacements != replacements && cache.misses > MISSES_MAX) {
        remove_missing(&cache.top);
        cache.misses = 0;
    }
    quiet_set(was_quiet && cache.state.changes == changes);
    return cache.state;
}

struct path_cache_state path_cache_state(void)
{
    return cache.state;
}
