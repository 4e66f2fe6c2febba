#include "host/layers/host_tools/gh/remotes.h"

#include "host/base/config/folders.h"
#include "host/layers/host_tools/gh/authorship.h"
#include "host/layers/host_tools/grants/program.h"
#include "host/layers/host_tools/guards/gh_target.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/git/config.h"
#include "runtime/git/pointer.h"
#include "runtime/sandbox/homes.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILES_MAX = 32 };

/* Where the repository is, and the settings that were read so far. */
struct reading {
    const char *root;
    char *git_folder; /* NULL if the project has no repository that can be believed. */
    struct strings by_commands;
    struct strings files;
    struct strings pairs;
};

/* A sandbox protects the repository at its root, but none further down. */
static bool is_users(const char *top, struct reading *reading)
{
    char *const parent = path_parent(top);
    const bool trusted = !homes_cover(folders()->homes, parent) &&
                         authorship_of_settings(top, &reading->by_commands);
    free(parent);
    return trusted;
}

/* Anyone can make a .git in a shared parent such as /tmp. */
static bool has_projects_owner(const char *path, const char *root)
{
    struct stat status;
    struct stat project;
    return lstat(path, &status) == 0 && stat(root, &project) == 0 &&
           (status.st_uid == project.st_uid || status.st_uid == geteuid());
}

/* The folder with the settings of the repository that a .git file in `top` leads to, or NULL. */
static char *follow_git_file(const char *top, struct reading *reading)
{
    char *const path = text_format("%s/.git", top);
    struct buffer text = {0};
    char *folder =
        git_config_read(path, &text) ? git_pointer_resolve(top, ".git", buffer_text(&text)) : NULL;
    buffer_free(&text);
    free(path);
    if (folder == NULL) {
        return NULL;
    }
    /* Commands can write a `commondir`, so a linked worktree's repository is found by position. */
    char *const list = path_parent(folder);
    if (strcmp(path_last_name(list), "worktrees") == 0) {
        *strrchr(folder, '/') = '\0';
        *strrchr(folder, '/') = '\0';
    }
    free(list);
    const char *const inner = strstr(folder, "/.git/");
    char *const holder = inner != NULL      ? text_format("%.*s", (int)(inner - folder), folder)
                         : folder[0] == '/' ? path_parent(folder)
                                            : NULL;
    if (holder == NULL || holder[0] != '/' || !is_users(holder, reading)) {
        free(folder);
        folder = NULL;
    }
    free(holder);
    return folder;
}

static char *find_git_folder(struct reading *reading)
{
    char *const top = path_nearest_with(reading->root, ".git");
    char *folder = top != NULL ? text_format("%s/.git", top) : NULL;
    struct stat status;
    const bool trusted = top != NULL && has_projects_owner(folder, reading->root) &&
                         is_users(top, reading) && stat(folder, &status) == 0;
    if (!trusted || !S_ISDIR(status.st_mode)) {
        free(folder);
        folder = trusted ? follow_git_file(top, reading) : NULL;
    }
    free(top);
    return folder;
}

/* Of git's conditions, only `gitdir:` is understood. The others count as false. */
static bool is_include(const struct reading *reading, const char *key)
{
    const struct bytes condition = git_config_subsection(key, "includeif", "path");
    const size_t start = strlen("gitdir:");
    if (condition.data == NULL || !text_starts_with(condition.data, "gitdir:") ||
        reading->git_folder == NULL) {
        return strcmp(key, "include.path") == 0;
    }
    char *const spelled =
        text_format("%s%.*s%s", strchr("~/", condition.data[start]) != NULL ? "" : "*/",
                    (int)(condition.length - start), condition.data + start,
                    condition.data[condition.length - 1] == '/' ? "*" : "");
    char *const pattern = folders_expand(spelled);
    const bool fits = fnmatch(pattern, reading->git_folder, 0) == 0;
    free(pattern);
    free(spelled);
    return fits;
}

static void add_file(struct reading *reading, char *path)
{
    if (reading->files.count < FILES_MAX && program_way_is_trusted(path, reading->root)) {
        strings_take(&reading->files, path);
    } else {
        free(path);
    }
}

/* A setting is known for a command's by its value, which lasts if the user renames the remote. */
static void read_file(struct reading *reading, const char *path)
{
    struct buffer text = {0};
    struct strings pairs = {0};
    if (git_config_read(path, &text)) {
        git_config_parse(buffer_text(&text), &pairs);
    }
    for (size_t index = 0; index < pairs.count; index += 2) {
        const char *const key = pairs.items[index];
        const char *const value = pairs.items[index + 1];
        const bool includes = is_include(reading, key);
        if ((!includes && !text_starts_with(key, "remote.") && !text_starts_with(key, "url.")) ||
            strings_contain(&reading->by_commands, value)) {
            continue;
        }
        if (!includes) {
            strings_add_all(&reading->pairs, (const char *[]){key, value, NULL});
        } else if (value[0] == '~' || value[0] == '/') {
            add_file(reading, folders_expand(value));
        } else {
            add_file(reading,
                     text_format("%.*s/%s", (int)(strrchr(path, '/') - path), path, value));
        }
    }
    strings_free(&pairs);
    buffer_free(&text);
}

static void read_settings(struct reading *reading)
{
    const char *const named = getenv("GIT_CONFIG_GLOBAL");
    const char *const base = getenv("XDG_CONFIG_HOME");
    add_file(reading, memory_copy_text("/etc/gitconfig"));
    if (named != NULL && named[0] == '/') {
        add_file(reading, memory_copy_text(named));
    } else {
        add_file(reading, base != NULL && base[0] == '/' ? text_format("%s/git/config", base)
                                                         : folders_expand("~/.config/git/config"));
        add_file(reading, folders_expand("~/.gitconfig"));
    }
    if (reading->git_folder != NULL) {
        strings_take(&reading->files, text_format("%s/config", reading->git_folder));
    }
    /* Includes add to the list. */
    for (size_t index = 0; index < reading->files.count; index++) {
        read_file(reading, reading->files.items[index]);
    }
}

/* The HostName that the user's ssh configuration gives `alias` under a Host line, or NULL. */
static char *ssh_host_name(const char *root, const char *alias)
{
    static const char separators[] = " \t\r=\"";
    char *const path = folders_expand("~/.ssh/config");
    struct buffer text = {0};
    char *rest =
        program_way_is_trusted(path, root) && git_config_read(path, &text) ? text.data : NULL;
    char *found = NULL;
    bool applies = false;
    for (char *line = NULL; found == NULL && (line = strsep(&rest, "\n")) != NULL;) {
        char *position = NULL;
        const char *const keyword = strtok_r(line, separators, &position);
        const char *word = keyword != NULL ? strtok_r(NULL, separators, &position) : NULL;
        if (word != NULL && strcasecmp(keyword, "HostName") == 0) {
            found = applies ? memory_copy_text(word) : NULL;
        } else if (word != NULL && strcasecmp(keyword, "Match") == 0) {
            applies = false;
        } else if (word != NULL && strcasecmp(keyword, "Host") == 0) {
            for (applies = false; word != NULL; word = strtok_r(NULL, separators, &position)) {
                applies = applies || strcasecmp(word, alias) == 0;
            }
        }
    }
    buffer_free(&text);
    free(path);
    return found;
}

static bool is_on_default_host(const struct remotes *remotes, const char *repository)
{
    return repository != NULL && strcspn(repository, "/") == strlen(remotes->host) &&
           strncasecmp(repository, remotes->host, strlen(remotes->host)) == 0;
}

static char *resolve_alias(const struct remotes *remotes, const char *address)
{
    char *repository = gh_repository_of_remote(address);
    if (repository == NULL || is_on_default_host(remotes, repository) ||
        text_starts_with(address, "https://") || text_starts_with(address, "http://")) {
        return repository;
    }
    char *const alias = text_format("%.*s", (int)strcspn(repository, "/"), repository);
    char *const host = ssh_host_name(remotes->root, alias);
    char *const real =
        host != NULL ? gh_repository_of_name(strchr(repository, '/') + 1, host) : NULL;
    if (real != NULL) {
        free(repository);
        repository = real;
    }
    free(host);
    free(alias);
    return repository;
}

char *remotes_resolve(const struct remotes *remotes, const char *address)
{
    const char *replacement = "";
    size_t longest = 0;
    for (size_t index = 0; index < remotes->rewrites.count; index += 2) {
        const char *const prefix = remotes->rewrites.items[index];
        if (strlen(prefix) > longest && text_starts_with(address, prefix)) {
            longest = strlen(prefix);
            replacement = remotes->rewrites.items[index + 1];
        }
    }
    char *const rewritten = text_format("%s%s", replacement, address + longest);
    char *repository = resolve_alias(remotes, rewritten);
    free(rewritten);
    /* A rewrite that leads git to a mirror leaves the repository on GitHub what it was. */
    if (longest > 0 && !is_on_default_host(remotes, repository)) {
        char *const original = resolve_alias(remotes, address);
        const bool better = repository == NULL || is_on_default_host(remotes, original);
        free(better ? repository : original);
        repository = better ? original : repository;
    }
    return repository;
}

struct remotes remotes_load(const char *root, const char *host)
{
    struct remotes remotes = {.root = root, .host = host};
    struct reading reading = {.root = root};
    reading.git_folder = find_git_folder(&reading);
    read_settings(&reading);
    char *const *const pairs = reading.pairs.items;
    for (size_t index = 0; index < reading.pairs.count; index += 2) {
        const struct bytes base = git_config_subsection(pairs[index], "url", "insteadof");
        if (base.data != NULL) {
            strings_add(&remotes.rewrites, pairs[index + 1]);
            strings_take(&remotes.rewrites, text_format("%.*s", (int)base.length, base.data));
        }
    }
    for (size_t index = 0; index < reading.pairs.count; index += 2) {
        const char *const key = pairs[index];
        char *repository = NULL;
        if (git_config_subsection(key, "remote", "url").data != NULL ||
            git_config_subsection(key, "remote", "pushurl").data != NULL) {
            repository = remotes_resolve(&remotes, pairs[index + 1]);
        } else if (git_config_subsection(key, "remote", "gh-resolved").data != NULL) {
            repository = gh_repository_of_name(pairs[index + 1], host);
        }
        if (repository != NULL) {
            strings_take(&remotes.repositories, repository);
        }
    }
    free(reading.git_folder);
    strings_free(&reading.by_commands);
    strings_free(&reading.files);
    strings_free(&reading.pairs);
    return remotes;
}

void remotes_free(struct remotes *remotes)
{
    strings_free(&remotes->rewrites);
    strings_free(&remotes->repositories);
}
