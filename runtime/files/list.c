/* Lists one page of a folder, in the order of the names' bytes.
 *
 * Finding a page means reading the whole folder. So that a long listing does not do that for every
 * page, the helper hands the server the names that follow, and the server hands them back. */
#include "runtime/files/resolved_path.h"

#include "runtime/base/io.h"
#include "runtime/base/name.h"
#include "runtime/files/helper.h"
#include "runtime/system/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The kernel stamps a folder with a clock that moves in ticks of up to 10 ms. */
enum { TICK_NS = 20 * 1000 * 1000, SECOND_NS = 1000 * 1000 * 1000 };

/* About what an entry takes in a result, besides its name. A page that is cut by this estimate
 * usually fits the budget, so the server has to build it only once. */
enum { ENTRY_OVERHEAD = 48 };

/* The least names seen so far. Memory stays the same however large the folder is. */
struct selection {
    char **names; /* It has room for twice as many as are wanted. */
    size_t count;
    size_t wanted;
    const char *ceiling; /* No name beyond this is wanted; NULL until one has been left out. */
};

static int compare_names(const void *first, const void *second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

static void narrow(struct selection *selection)
{
    qsort(selection->names, selection->count, sizeof(char *), compare_names);
    while (selection->count > selection->wanted) {
        free(selection->names[--selection->count]);
        selection->ceiling = selection->names[selection->wanted - 1];
    }
}

static bool select_after(DIR *folder, const char *after, struct selection *selection)
{
    const struct dirent *entry = NULL;
    while ((entry = io_next_entry(folder)) != NULL) {
        const char *const name = entry->d_name;
        if (strcmp(name, after) > 0 &&
            (selection->ceiling == NULL || strcmp(name, selection->ceiling) < 0)) {
            selection->names[selection->count++] = memory_copy_text(name);
        }
        if (selection->count == 2 * selection->wanted) {
            narrow(selection);
        }
    }
    return errno == 0;
}

/* Appends the sorted names that follow `after`, each with a NUL, and returns whether those are all.
 * Most listings stop at their first page, so that one looks no further than it must. */
static bool scan(DIR *folder, const char *after, struct buffer *names, struct file_answer *answer)
{
    struct selection selection = {.wanted =
                                      after[0] == '\0' ? LIST_ENTRIES_MAX : LIST_AHEAD_NAMES_MAX};
    selection.names = memory_allocate(2 * selection.wanted * sizeof(char *));
    if (!select_after(folder, after, &selection)) {
        file_fail(answer);
    }
    narrow(&selection);
    bool fits = true;
    for (size_t index = 0; index < selection.count; index++) {
        const size_t size = strlen(selection.names[index]) + 1;
        fits = fits && names->length + size <= LIST_AHEAD_BYTES_MAX;
        buffer_append(names, selection.names[index], fits ? size : 0);
        free(selection.names[index]);
    }
    free(selection.names);
    return fits && selection.ceiling == NULL;
}

/* Whether the escaped spelling of a name is the real name of another entry. */
static bool spelling_is_taken(int folder, const char *name, size_t forced, enum text_escape escape)
{
    struct buffer spelling = {0};
    struct stat status;
    name_escape(&spelling, bytes_of_text(name), forced, escape);
    const bool taken = strcmp(buffer_text(&spelling), name) != 0 &&
                       fstatat(folder, spelling.data, &status, AT_SYMLINK_NOFOLLOW) == 0;
    buffer_free(&spelling);
    return taken;
}

static void add_entry(int folder, const char *name, struct file_answer *answer,
                      struct buffer *content)
{
    struct file_entry entry = {.name_length = (uint16_t)strlen(name)};
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        entry.mode = status.st_mode;
        entry.size = (uint64_t)status.st_size;
    } else if (errno == ENOMEM) {
        /* Any other error is the entry's own, and must not keep the rest from being listed. */
        file_fail(answer);
    }
    /* A path that starts with "~/" means the home folder. */
    entry.forced_escapes = strcmp(name, "~") == 0 && !S_ISREG(entry.mode);
    while (entry.forced_escapes < entry.name_length &&
           (spelling_is_taken(folder, name, entry.forced_escapes, TEXT_ESCAPE_BINARY) ||
            spelling_is_taken(folder, name, entry.forced_escapes, TEXT_ESCAPE_CONTROLS))) {
        entry.forced_escapes++;
    }
    buffer_append(content, &entry, sizeof entry);
    buffer_append_text(content, name);
}

/* Adds a page of entries for the first of `names`. Returns whether that was all of them. */
static bool add_page(int folder, struct bytes names, uint64_t budget, struct file_answer *answer,
                     struct buffer *content)
{
    size_t at = 0;
    for (size_t count = 0; at < names.length && count < LIST_ENTRIES_MAX; count++) {
        const char *const name = names.data + at;
        if (content->length + sizeof(struct file_entry) + strlen(name) > LIST_BYTES_MAX ||
            at + count * ENTRY_OVERHEAD > budget - budget / 32) {
            break;
        }
        add_entry(folder, name, answer, content);
        at += strlen(name) + 1;
    }
    return at >= names.length;
}

/* Whether any later change to the folder is sure to give it another revision. A stamp without a
 * fraction comes from a file system that counts in seconds, or in pairs of them. */
static bool has_settled(const struct stat *status)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const time_t seconds = now.tv_sec - status->st_ctim.tv_sec;
    return seconds > 2 ||
           (seconds >= 0 && status->st_ctim.tv_nsec != 0 &&
            (int64_t)seconds * SECOND_NS + now.tv_nsec - status->st_ctim.tv_nsec > TICK_NS);
}

static void list_page(DIR *folder, const struct file_request *request, struct bytes input,
                      struct file_answer *answer, struct buffer *content)
{
    struct stat status;
    if (fstat(dirfd(folder), &status) != 0) {
        file_fail(answer);
        return;
    }
    answer->revision = file_revision(&status);
    const size_t start = strlen(input.data) + 1;
    if (request->check_revision && request->expected_revision == answer->revision &&
        start <= input.length) {
        const struct bytes known = {input.data + start, input.length - start};
        answer->at_end = add_page(dirfd(folder), known, request->maximum_bytes, answer, content) &&
                         request->names_are_all;
        return;
    }
    const bool worth_keeping = input.data[0] != '\0' && has_settled(&status);
    struct buffer names = {0};
    answer->names_are_all = scan(folder, input.data, &names, answer);
    answer->at_end =
        add_page(dirfd(folder), buffer_bytes(&names), request->maximum_bytes, answer, content) &&
        answer->names_are_all;
    if (worth_keeping && !answer->at_end) {
        answer->names_length = names.length;
        buffer_append(content, names.data, names.length);
    }
    buffer_free(&names);
}

static DIR *open_folder(const struct file_call *call, int root, struct file_answer *answer)
{
    struct resolved_path resolved;
    DIR *folder = NULL;
    if (resolved_path_find(&resolved, call, root, answer)) {
        int descriptor =
            system_open_beneath(root, resolved_path_text(&resolved), O_RDONLY | O_DIRECTORY, 0);
        folder = descriptor >= 0 ? fdopendir(descriptor) : NULL;
        if (folder == NULL) {
            file_fail(answer);
            io_close(&descriptor);
        }
    }
    resolved_path_free(&resolved);
    return folder;
}

void file_list(const struct file_call *call, int root, struct file_answer *answer,
               struct buffer *content)
{
    DIR *const folder = open_folder(call, root, answer);
    if (folder == NULL) {
        return;
    }
    struct buffer input = {0};
    if (file_take_input(call, &input, answer)) {
        list_page(folder, call->request, buffer_bytes(&input), answer, content);
    }
    buffer_free(&input);
    closedir(folder);
}

bool file_entry_next(struct bytes *page, struct file_entry *entry, struct bytes *name)
{
    if (page->length < sizeof *entry) {
        return false;
    }
    memcpy(entry, page->data, sizeof *entry);
    const size_t left = page->length - sizeof *entry;
    *name = (struct bytes){page->data + sizeof *entry, size_min(entry->name_length, left)};
    *page = (struct bytes){name->data + name->length, left - name->length};
    return true;
}
