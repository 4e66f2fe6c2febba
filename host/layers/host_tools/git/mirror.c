#include "host/layers/host_tools/git/mirror.h"

#include "host/base/text/pattern.h"
#include "host/layers/host_tools/git/process.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/base/removal.h"
#include "runtime/base/text.h"
#include "runtime/git/config.h"
#include "runtime/git/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define PINNED_SETTINGS "pinned.config"

/* They come last, so that they hold whatever the user's settings say. */
static const char *const own_settings[][2] = {
    {"core.hooksPath", "/dev/null"},     {"core.fsmonitor", "false"},
    {"core.quotePath", "false"},         {"core.useReplaceRefs", "false"},
    {"fetch.fsckObjects", "true"},       {"fetch.pruneTags", "false"},
    {"gc.autoDetach", "false"},          {"gc.pruneExpire", "1.day.ago"},
    {"maintenance.autoDetach", "false"}, {"push.gpgSign", "false"},
    {"uploadpack.allowFilter", "true"},
};

/* Old tools wrote these faults into many real histories, and none of them is a danger. */
static const char *const harmless_faults[] = {"badDate",
                                              "badDateOverflow",
                                              "badEmail",
                                              "badName",
                                              "badTimezone",
                                              "missingEmail",
                                              "missingNameBeforeEmail",
                                              "missingSpaceBeforeDate",
                                              "missingSpaceBeforeEmail",
                                              "zeroPaddedDate",
                                              "zeroPaddedFilemode"};

char *mirror_strict_option(void)
{
    struct buffer option = {0};
    for (size_t index = 0; index < COUNT_OF(harmless_faults); index++) {
        buffer_printf(&option, "%s%s=ignore", index == 0 ? "--strict=" : ",",
                      harmless_faults[index]);
    }
    return buffer_finish(&option);
}

const char *mirror_url_protocol(const char *url)
{
    static const char *const protocols[][2] = {
        {"^https://", "https"}, {"^http://", "http"},
        {"^git://", "git"},     {"^(ssh|git\\+ssh|ssh\\+git)://", "ssh"},
        {"^file:///", "file"},  {"^[^/]*(::|://)", NULL},
        {"^[^/]*:", "ssh"},
    };
    for (size_t index = 0; index < COUNT_OF(protocols); index++) {
        if (pattern_text_matches(protocols[index][0], url, false)) {
            return protocols[index][1];
        }
    }
    return "file";
}

char *mirror_path(const char *folder, const char *url)
{
    return text_format("%s/%016" PRIx64 ".git", folder, text_hash(TEXT_HASH_START, url));
}

static bool write_entry(const char *mirror, const char *name, const char *text)
{
    char *const path = text_format("%s/%s", mirror, name);
    const bool written = locked_file_replace(path, bytes_of_text(text), 0600);
    if (!written) {
        log_error("%s: cannot save it: %s; make room there", path, strerror(errno));
    }
    free(path);
    return written;
}

static bool write_settings(const char *mirror, const struct strings *pairs)
{
    struct buffer text = {0};
    git_config_render(pairs, &text);
    const bool written = write_entry(mirror, PINNED_SETTINGS, buffer_text(&text));
    buffer_free(&text);
    return written;
}

static void add_own_settings(struct strings *file, const char *url)
{
    /* git rewrites a URL only once, so after this rewrite none of the user's can lead away. */
    const char *const alias = MIRROR_REMOTE ":";
    strings_take(file, text_format("url.%s.insteadOf", url));
    strings_add(file, alias);
    git_config_add(file, "remote." MIRROR_REMOTE ".url", alias);
    for (size_t index = 0; index < COUNT_OF(own_settings); index++) {
        git_config_add(file, own_settings[index][0], own_settings[index][1]);
    }
    for (size_t index = 0; index < COUNT_OF(harmless_faults); index++) {
        strings_take(file, text_format("fetch.fsck.%s", harmless_faults[index]));
        strings_add(file, "ignore");
    }
}

/* A login in a URL would reach the arguments of git's helpers, so it goes in a file of its own. */
static bool keep_login(const char *mirror, const char *url, const char *bare, struct strings *file)
{
    const bool has_login = text_starts_with(url, "http") && strcmp(url, bare) != 0;
    const char *const name = has_login ? strstr(url, "://") + strlen("://") : "";
    const int length = (int)(strlen(url) - strlen(bare)) - 1;
    const bool has_password = has_login && memchr(name, ':', (size_t)length) != NULL;
    char *const login = has_login ? text_format("%.*s%s%s\n", (int)(name - url) + length, url,
                                                has_password ? "" : ":", name + length)
                                  : memory_copy_text("");
    if (has_login && !has_password) {
        char *const user = text_format("%.*s", length, name);
        struct buffer decoded = {0};
        for (const char *cursor = user; *cursor != '\0';) {
            buffer_printf(&decoded, "%c", text_read_url_byte(&cursor));
        }
        git_config_add(file, "credential.username", buffer_text(&decoded));
        buffer_free(&decoded);
        free(user);
    }
    /* A password in the URL comes before the user's helpers, and a name alone after them. */
    if (has_password) {
        git_config_add(file, "credential.helper", "");
    }
    if (has_login) {
        git_config_add(file, "credential.helper",
                       "!f() { test $1 != get || git credential-store --file=login get; }; f");
    }
    const bool kept = write_entry(mirror, "login", login);
    free(login);
    return kept;
}

bool mirror_prepare(const char *folder, const char *url, const char *object_format,
                    const struct strings *settings)
{
    static const struct git_streams shown;
    char *const bare = git_url_without_login(url);
    char *const mirror = mirror_path(folder, bare);
    char *const own = text_format("%s/config", mirror);
    struct strings file = {0};
    strings_extend(&file, settings);
    add_own_settings(&file, bare);
    const bool prepared =
        git_run((const char *[]){"-c", "init.defaultBranch=-", "init", "--quiet", "--bare",
                                 "--template=", "--object-format", object_format, mirror, NULL},
                shown) == 0 &&
        keep_login(mirror, url, bare, &file) && write_settings(mirror, &file) &&
        git_run((const char *[]){"config", "--file", own, "include.path", PINNED_SETTINGS, NULL},
                shown) == 0;
    strings_free(&file);
    free(own);
    free(mirror);
    free(bare);
    return prepared;
}

void mirrors_prune(const char *folder, const struct git_permits *permits)
{
    struct strings used = {0};
    struct strings names = {0};
    for (size_t index = 0; index < permits->remote_count; index++) {
        const struct strings *const urls = &permits->remotes[index].urls;
        for (size_t at = 0; at < urls->count; at++) {
            strings_take(&used, mirror_path(folder, urls->items[at]));
        }
    }
    locked_file_list(folder, &names);
    for (size_t index = 0; index < names.count; index++) {
        char *const path = text_format("%s/%s", folder, names.items[index]);
        if (strstr(names.items[index], ".git") != NULL && !strings_contain(&used, path)) {
            removal_remove(AT_FDCWD, path);
        }
        free(path);
    }
    strings_free(&names);
    strings_free(&used);
}

/* A call talks to the remote twice. With OpenSSH it logs in once, so a key is asked for once. The
 * shared connection ends with the helper's tree, and its socket's path is relative to be short. */
static void share_ssh_connection(void)
{
    struct strings configured = {0};
    const char *command = getenv("GIT_SSH_COMMAND");
    if (command == NULL) {
        git_lines((const char *[]){"config", "core.sshCommand", NULL}, &configured);
        command = configured.count > 0        ? configured.items[0]
                  : getenv("GIT_SSH") == NULL ? "ssh"
                                              : "";
    }
    if (pattern_text_matches("^([^ ]*/)?ssh( |$)", command, false)) {
        char *const sharing = text_format(
            "%s -oControlMaster=auto -oControlPersist=yes -oControlPath=./ssh-%ld-%" PRIu64,
            command, (long)getpid(), io_now_ms());
        setenv("GIT_SSH_COMMAND", sharing, 1);
        free(sharing);
    }
    strings_free(&configured);
}

bool mirror_enter(const char *folder, const char *url)
{
    char *const mirror = mirror_path(folder, url);
    const char *const protocol = mirror_url_protocol(url);
    const bool entered = protocol != NULL && chdir(mirror) == 0 &&
                         access(PINNED_SETTINGS, R_OK) == 0 && setenv("GIT_DIR", ".", 1) == 0 &&
                         setenv(MIRROR_PROTOCOL_VARIABLE, protocol, 1) == 0 &&
                         setenv("GIT_TERMINAL_PROMPT", "0", 1) == 0;
    if (!entered) {
        log_error("%s: %s; have the user run `sonbal allow --git` for this remote again", mirror,
                  strerror(errno));
    } else if (strcmp(protocol, "ssh") == 0) {
        share_ssh_connection();
    }
    free(mirror);
    return entered;
}

static int remove_if_lock(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    const char *const ending = strrchr(path, '.');
    (void)status;
    (void)place;
    if (kind == FTW_F && ending != NULL && strcmp(ending, ".lock") == 0) {
        unlink(path);
    }
    return 0;
}

/* A git that was killed leaves its lock files, which would fail every later fetch and push. Only
 * run_alone's commands take them, so none is in use while this helper has the mirror's own lock. */
static void remove_stale_locks(void)
{
    enum { OPEN_FOLDERS_MAX = 16 };
    static const char *const files[] = {"shallow.lock", "packed-refs.lock", "packed-refs.new",
                                        "objects/maintenance.lock", "reftable/tables.list.lock"};
    for (size_t index = 0; index < COUNT_OF(files); index++) {
        unlink(files[index]);
    }
    nftw("refs", remove_if_lock, OPEN_FOLDERS_MAX, FTW_PHYS);
}

/* The call's timeout bounds the wait for the lock. */
static bool run_alone(const char *const *arguments, struct bytes input, bool waits)
{
    int lock = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const bool is_locked = lock >= 0 && flock(lock, LOCK_EX | (waits ? 0 : LOCK_NB)) == 0;
    if (is_locked) {
        remove_stale_locks();
    }
    const bool succeeded =
        is_locked && git_run(arguments, (struct git_streams){.input = input}) == 0;
    io_close(&lock);
    return succeeded;
}

bool mirror_fetch(const char *option, struct bytes refspecs)
{
    return run_alone((const char *[]){"fetch", "--quiet", "--no-tags", "--no-write-fetch-head",
                                      "--no-recurse-submodules", "--update-shallow", option,
                                      "--stdin", MIRROR_REMOTE, NULL},
                     refspecs, true);
}

/* A pattern for each kind of ref, since a name would fail the fetch if the remote hides it.
 * The mirror has no branches or tags: git would push one that is named like an object in its place.
 */
bool mirror_catch_up(const struct strings *refs)
{
    struct buffer refspecs = {0};
    for (size_t index = 0; index < refs->count; index++) {
        const char *const kind = refs->items[index] + strlen("refs/");
        const int length = (int)strcspn(kind, "/");
        char *const line =
            text_format("+refs/%.*s*:refs/listed/%.*s*\n", length, kind, length, kind);
        buffer_append_text(&refspecs, strstr(buffer_text(&refspecs), line) == NULL ? line : "");
        free(line);
    }
    const bool fetched = refs->count == 0 || mirror_fetch("--prune", buffer_bytes(&refspecs));
    buffer_free(&refspecs);
    return fetched;
}

bool mirror_has_histories(struct bytes objects)
{
    struct strings none = {0};
    const bool has = git_lines_for_input(
        (const char *[]){"rev-list", "--objects", "--quiet", "--stdin", "--not", "--all", NULL},
        objects, &none);
    strings_free(&none);
    return has;
}

/* Merging only the small packs is quick. Past 50, git would rewrite all of them at the next fetch.
 * The refs then move too, since mirror_has_histories walks whatever they do not reach. */
void mirror_merge_packs(const struct strings *refs)
{
    enum { PACKS_MAX = 32 };
    static const char *const repack[] = {"repack", "-dqn", "--geometric=2",
                                         "--no-write-bitmap-index", NULL};
    glob_t packs = {0};
    if (glob("objects/pack/*.idx", GLOB_NOSORT, NULL, &packs) == 0 && packs.gl_pathc > PACKS_MAX &&
        run_alone(repack, bytes_of_text(""), false)) {
        mirror_catch_up(refs);
    }
    globfree(&packs);
}

char *mirror_setting(const char *key, const char *otherwise)
{
    struct strings pairs = {0};
    const bool loaded = git_config_load(AT_FDCWD, "config", 0, &pairs) &&
                        git_config_load(AT_FDCWD, PINNED_SETTINGS, 0, &pairs);
    if (!loaded) {
        log_error("cannot read the mirror's settings: %s; try again, or have the user run `sonbal "
                  "allow --git` for this remote again",
                  strerror(errno));
    }
    const char *const value = git_config_value(&pairs, key);
    char *const copy = loaded ? memory_copy_text(value != NULL ? value : otherwise) : NULL;
    strings_free(&pairs);
    return copy;
}
