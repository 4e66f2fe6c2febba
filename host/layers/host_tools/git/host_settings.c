#include "host/layers/host_tools/git/host_settings.h"

#include "host/layers/host_tools/git/process.h"
#include "host/layers/host_tools/grants/program.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

#define FROM_FILE "file:"

/* The sandbox keeps commands from a repository's own settings, and not from what those include. */
static bool is_users(const char *file, const char *repository, const char *root)
{
    const bool is_repositorys = repository != NULL && path_beneath(repository, file) != NULL &&
                                strstr(file, "/../") == NULL &&
                                (strcmp(path_last_name(file), "config") == 0 ||
                                 strcmp(path_last_name(file), "config.worktree") == 0);
    return is_repositorys || program_way_is_trusted(file, root);
}

/* Each setting is "ORIGIN\0KEY\nVALUE\0", or has no newline if it stands for true. */
static char *take_listing(struct buffer *listing, const char *root, struct host_settings *settings)
{
    for (size_t offset = 0; offset < listing->length;) {
        const char *const origin = listing->data + offset;
        offset += strlen(origin) + 1;
        char *value = listing->data + size_min(offset, listing->length);
        offset += strlen(value) + 1;
        const char *const key = strsep(&value, "\n");
        if (!text_starts_with(origin, FROM_FILE)) {
            continue;
        }
        const char *const file = origin + strlen(FROM_FILE);
        if (!is_users(file, settings->repository, root)) {
            return text_format("%s comes from %s, which commands can write; move it to your own "
                               "git settings",
                               text_starts_with(key, "url.") ? "a URL's rewrite" : key, file);
        }
        strings_add(&settings->files, file);
        strings_add(&settings->keys, key);
        strings_add(&settings->values, value != NULL ? value : "true");
    }
    return NULL;
}

char *host_settings_read(const char *root, const char *keys, struct host_settings *settings)
{
    struct strings folders = {0};
    struct buffer listing = {0};
    git_lines((const char *[]){"-C", root, "rev-parse", "--path-format=absolute", "--git-dir",
                               "--git-common-dir", NULL},
              &folders);
    const bool has_repository = folders.count == 2;
    settings->repository = has_repository ? memory_copy_text(folders.items[1]) : NULL;
    /* With a git folder's whole path, git gives each file's. */
    const int status =
        git_run((const char *[]){"--git-dir", has_repository ? folders.items[0] : "/dev/null",
                                 "config", "-z", "--show-origin", "--get-regexp", keys, NULL},
                (struct git_streams){.output = &listing});
    char *const problem = status > 1 ? memory_copy_text("git cannot read its settings; mend them")
                                     : take_listing(&listing, root, settings);
    buffer_free(&listing);
    strings_free(&folders);
    return problem;
}

const char *host_settings_value(const struct host_settings *settings, const char *key)
{
    for (size_t index = settings->keys.count; index-- > 0;) {
        if (strcmp(settings->keys.items[index], key) == 0) {
            return settings->values.items[index];
        }
    }
    return NULL;
}

void host_settings_free(struct host_settings *settings)
{
    free(settings->repository);
    strings_free(&settings->files);
    strings_free(&settings->keys);
    strings_free(&settings->values);
    *settings = (struct host_settings){0};
}
