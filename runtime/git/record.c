#include "runtime/git/record.h"

#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"
#include "runtime/base/removal.h"
#include "runtime/base/text.h"
#include "runtime/git/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define HEADING "sonbal-git 1\n"

enum { RECORD_BYTES_MAX = 64 * 1024 * 1024 };

bool git_record_load(const char *store, struct strings *entries)
{
    char *const path = text_format("%s/record", store);
    struct buffer text = {0};
    bool loaded = io_read_file(AT_FDCWD, path, 0, RECORD_BYTES_MAX, &text) || errno == ENOENT;
    if (text.length > 0 && !text_starts_with(text.data, HEADING)) {
        loaded = false;
        errno = EINVAL;
    }
    if (loaded) {
        strings_unpack(entries, &text, strlen(HEADING));
    }
    buffer_free(&text);
    free(path);
    return loaded;
}

bool git_record_save(const char *store, const struct strings *entries)
{
    char *const path = text_format("%s/record", store);
    struct buffer text = {0};
    buffer_append_text(&text, HEADING);
    strings_pack(entries, &text);
    const bool saved = locked_file_publish(path, buffer_bytes(&text));
    buffer_free(&text);
    free(path);
    return saved;
}

void git_record_add(struct strings *entries, enum git_entry_kind kind, const char *identity,
                    const char *path)
{
    strings_take(entries, text_format("%c%s %s", (char)kind, identity, path));
}

bool git_record_has(const struct strings *entries, enum git_entry_kind kind, const char *identity,
                    const char *path)
{
    const size_t length = strlen(identity);
    for (size_t index = 0; index < entries->count; index++) {
        const char *const entry = entries->items[index];
        if (entry[0] == (char)kind && strncmp(entry + 1, identity, length) == 0 &&
            entry[length + 1] == ' ' && (path == NULL || strcmp(entry + length + 2, path) == 0)) {
            return true;
        }
    }
    return false;
}

static bool restore(const char *path)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    const bool restored = folder >= 0 ? git_folder_restore(folder) : io_is_absent(errno);
    if (!restored) {
        log_error("%s: cannot put git's settings back: %s; move the files in its folder "
                  "\"" GIT_SETTINGS_FOLDER "\" over their links",
                  path, strerror(errno));
    }
    io_close(&folder);
    return restored;
}

bool git_record_release(const char *store)
{
    struct strings entries = {0};
    const bool loaded = git_record_load(store, &entries);
    bool restored = true;
    for (size_t index = 0; index < entries.count; index++) {
        const char *const space = strchr(entries.items[index], ' ');
        const char kind = entries.items[index][0];
        if ((kind == GIT_ENTRY_GUARDED || kind == GIT_ENTRY_FORMER) && space != NULL) {
            restored &= restore(space + 1);
        }
    }
    strings_free(&entries);
    if (!loaded || (restored && !io_is_missing(store) && !removal_remove(AT_FDCWD, store))) {
        log_error("%s: %s; remove that folder by hand", store, strerror(errno));
        return false;
    }
    return restored;
}
