#include "host/layers/host_tools/git/dependencies.h"

#include "host/base/config/folders.h"
#include "host/layers/host_tools/git/process.h"
#include "host/layers/host_tools/grants/program.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORD_ENDS " \t\n=!;&|<>()`"

static void add(struct strings *paths, char *path)
{
    strings_add_once(paths, path);
    free(path);
}

void dependencies_add_settings(const struct host_settings *settings, struct strings *paths)
{
    for (size_t index = 0; index < settings->keys.count; index++) {
        const char *const file = settings->files.items[index];
        strings_add_once(paths, file);
        /* git lists no file that is empty or missing, and a command could fill one. */
        if (strcmp(settings->keys.items[index], "include.path") == 0) {
            char *const included = folders_expand(settings->values.items[index]);
            char *const folder = path_parent(file);
            add(paths, included[0] == '/' ? memory_copy_text(included)
                                          : text_format("%s/%s", folder, included));
            free(folder);
            free(included);
        }
    }
}

/* Takes a word as a shell would, and of the variables knows only HOME. */
static char *take_word(const char **text)
{
    struct buffer word = {0};
    char quote = '\0';
    for (; **text != '\0' && (quote != '\0' || strchr(WORD_ENDS, **text) == NULL); ++*text) {
        const char *const home = text_starts_with(*text, "${HOME}") ? "${HOME}" : "$HOME";
        if (text_starts_with(*text, home)) {
            buffer_append_text(&word, folders()->home);
            *text += strlen(home) - 1;
        } else if (**text == quote) {
            quote = '\0';
        } else if (quote == '\0' && strchr("'\"", **text) != NULL) {
            quote = **text;
        } else {
            *text += **text == '\\' && (*text)[1] != '\0';
            buffer_append(&word, *text, 1);
        }
    }
    *text += **text != '\0';
    return buffer_finish(&word);
}

/* A word that is no file can be a part of a secret, which must not be stored. */
static bool add_if_path(const char *word, const char *root, struct strings *paths)
{
    const bool has_option = word[0] == '-' && word[1] != '\0';
    char *const path = folders_expand(word + (has_option ? strlen("-F") : 0));
    const bool is_trusted = path[0] != '/' || program_way_is_trusted(path, root);
    if (path[0] == '/' && access(path, F_OK) == 0) {
        strings_add_once(paths, path);
    }
    free(path);
    return is_trusted;
}

bool dependencies_add_named(const char *value, const char *root, struct strings *paths)
{
    /* These also find a path with spaces in a value that is no shell line, or a nested one. */
    const char *const mention = strstr(value, root);
    bool is_trusted =
        (mention == NULL || mention[strlen(root)] != '/') && add_if_path(value, root, paths);
    while (is_trusted && *value != '\0') {
        char *const word = take_word(&value);
        is_trusted = add_if_path(word, root, paths);
        free(word);
    }
    return is_trusted;
}

static char *check_path(const char *path, const char *root)
{
    return program_way_is_trusted(path, root)
               ? NULL
               : text_format("%s is in or leads to a place that commands can write, and the host's "
                             "git would load or run what they put there; keep it elsewhere, and "
                             "run `sonbal allow --git` again",
                             path);
}

/* The hooks of a push run in the git folder, so a relative core.hooksPath starts there. */
static char *add_repository(const char *folder, struct strings *paths)
{
    struct strings found = {0};
    struct host_settings settings = {0};
    git_lines((const char *[]){"-C", folder, "--git-dir=.", "rev-parse", "--path-format=absolute",
                               "--git-common-dir", "--git-path", "hooks", NULL},
              &found);
    char *const problem = found.count == 2 ? host_settings_read(folder, ".", &settings)
                                           : text_format("git cannot read %s; mend it", folder);
    if (problem == NULL) {
        add(paths, text_format("%s/commondir", folder));
        add(paths, text_format("%s/config", found.items[0]));
        add(paths, text_format("%s/hooks", found.items[0]));
        add(paths, text_format("%s/", found.items[1]));
        dependencies_add_settings(&settings, paths);
    }
    host_settings_free(&settings);
    strings_free(&found);
    return problem;
}

char *dependencies_add_local_remote(const char *url, const char *root, struct strings *paths)
{
    /* git tries each of these. One can be a file that leads to the git folder. */
    static const char *const tails[] = {"/.git", "", ".git/.git", ".git"};
    struct strings repositories = {0};
    char *problem = NULL;
    for (size_t index = 0; problem == NULL && index < COUNT_OF(tails); index++) {
        char *const path = text_format("%s%s", url, tails[index]);
        const bool exists = !io_is_missing(path);
        problem = exists ? check_path(path, root) : NULL;
        if (exists && problem == NULL) {
            strings_add_once(paths, path);
            git_lines((const char *[]){"--git-dir", path, "rev-parse", "--absolute-git-dir", NULL},
                      &repositories);
        }
        free(path);
    }
    if (problem == NULL && repositories.count == 0) {
        problem = text_format("%s is no git repository; correct the remote's URL", url);
    }
    for (size_t index = 0; problem == NULL && index < repositories.count; index++) {
        problem = add_repository(repositories.items[index], paths);
    }
    strings_free(&repositories);
    return problem;
}

/* A hook is often a link to a script in a project. */
static char *check_entries(const char *folder, const char *root)
{
    struct strings names = {0};
    char *problem = locked_file_list(folder, &names)
                        ? NULL
                        : text_format("%s: %s; make it readable", folder, strerror(errno));
    for (size_t index = 0; problem == NULL && index < names.count; index++) {
        char *const path = text_format("%s%s", folder, names.items[index]);
        problem = fnmatch("*.sample", names.items[index], 0) != 0 ? check_path(path, root) : NULL;
        free(path);
    }
    strings_free(&names);
    return problem;
}

char *dependencies_check(const struct strings *paths, const char *root)
{
    char *problem = NULL;
    for (size_t index = 0; problem == NULL && index < paths->count; index++) {
        const char *const path = paths->items[index];
        problem = check_path(path, root);
        if (problem == NULL && path_last_name(path)[0] == '\0') {
            problem = check_entries(path, root);
        }
    }
    return problem;
}

char *dependencies_check_signer(const struct git_signer *signer, const char *root)
{
    /* An ssh key's file can be a public one, which chooses among all that ssh-agent holds. A
     * literal key is saved in the state folder. */
    const bool is_file =
        strcmp(signer->format, "ssh") == 0 && path_beneath(folders()->state, signer->key) == NULL;
    return is_file && !program_way_is_trusted(signer->key, root)
               ? text_format("commands can write the signing key %s; keep it elsewhere, set "
                             "user.signingKey, and run `sonbal allow --sign` again",
                             signer->key)
               : program_check(signer->program, root);
}
