#include "host/layers/sandbox/global_file.h"

#include "host/base/config/folders.h"
#include "host/base/config/rewrite.h"
#include "host/base/json/value.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/path.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char *take_turn(struct global_file *file, bool wait)
{
    char *const path = text_format("%s/settings.lock", folders()->state);
    if (io_make_folders(folders()->state, 0700)) {
        file->lock = wait ? locked_file_lock(path) : locked_file_try_lock(path);
    }
    file->is_busy = file->lock < 0 && errno == ETIMEDOUT;
    char *const problem = file->lock < 0 ? text_format("%s: %s; run the command again", path,
                                                       locked_file_lock_error(errno))
                                         : NULL;
    free(path);
    return problem;
}

char *global_file_open(struct global_file *file, bool wait)
{
    *file = (struct global_file){.lock = -1};
    char *problem = take_turn(file, wait);
    if (problem == NULL) {
        char *const path = folders_config_file("sandbox");
        file->destination = folders_writable_config_file("sandbox");
        problem =
            document_load(&file->document, path) ? NULL : memory_copy_text(file->document.problem);
        free(path);
    }
    return problem;
}

/* A file to which Sonbal adds a password becomes private. */
static mode_t permitted_bits(const struct document *document)
{
    const bool adds_password =
        strchr(value_member(document->root, "upstreamProxy", ""), '@') != NULL &&
        strstr(buffer_text(&document->text), "upstreamProxy") == NULL;
    return adds_password ? 0600 : 0777;
}

char *global_file_save(const struct global_file *file)
{
    const char *const path = file->destination;
    char *const text = document_rewrite(&file->document);
    const bool replaces = file->document.found && strcmp(path, file->document.path) == 0;
    /* The file may be a link into the user's dotfiles, and others may need to read it. */
    struct stat old = {.st_mode = 0644};
    char *const real = replaces ? realpath(path, NULL) : memory_copy_text(path);
    const bool fits = strlen(text) <= DOCUMENT_BYTES_MAX;
    const bool saved =
        fits && real != NULL &&
        (replaces ? stat(real, &old) == 0 : io_make_folders(folders()->config, 0755)) &&
        locked_file_replace(real, bytes_of_text(text),
                            old.st_mode & permitted_bits(&file->document));
    char *const problem =
        saved  ? NULL
        : fits ? text_format("%s: cannot write the file: %s; have its owner edit this root's entry "
                             "in \"workspaces\"",
                             path, strerror(errno))
               : text_format("%s: the file would be over 1 MiB; shorten it", path);
    free(text);
    free(real);
    return problem;
}

void global_file_close(struct global_file *file)
{
    document_free(&file->document);
    free(file->destination);
    io_close(&file->lock);
}

size_t global_file_covering_length(const char *key, const char *root)
{
    char *const path = folders_expand(key);
    char *const real = realpath(path, NULL);
    const size_t length = real != NULL && path_beneath(real, root) != NULL ? strlen(real) : 0;
    free(real);
    free(path);
    return length;
}

json_t *global_file_find_section(const struct document *document, const char *root)
{
    if (root == NULL) {
        return document->root;
    }
    const char *key = NULL;
    json_t *entry = NULL;
    json_object_foreach (json_object_get(document->root, "workspaces"), key, entry) {
        if (global_file_covering_length(key, root) == strlen(root)) {
            return entry;
        }
    }
    return NULL;
}

json_t *global_file_obtain(json_t *object, const char *key, json_t *empty)
{
    if (json_object_get(object, key) == NULL) {
        json_object_set(object, key, empty);
    }
    json_decref(empty);
    return json_object_get(object, key);
}

json_t *global_file_obtain_section(struct document *document, const char *root)
{
    /* Commands outside this project stay as they were. */
    global_file_obtain(document->root, "enabled", json_false());
    json_t *const found = global_file_find_section(document, root);
    return found != NULL
               ? found
               : global_file_obtain(global_file_obtain(document->root, "workspaces", json_object()),
                                    root, json_object());
}
