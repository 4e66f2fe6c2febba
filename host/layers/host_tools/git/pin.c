#include "host/layers/host_tools/git/pin.h"

#include "host/base/config/folders.h"
#include "host/base/text/pattern.h"
#include "host/layers/host_tools/git/dependencies.h"
#include "host/layers/host_tools/git/helper.h"
#include "host/layers/host_tools/git/host_settings.h"
#include "host/layers/host_tools/git/mirror.h"
#include "host/layers/host_tools/git/process.h"
#include "host/layers/host_tools/grants/program.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/git/config.h"
#include "runtime/git/settings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* What decides how git reaches a server and logs in there. */
#define LOGIN_KEYS                                                                                 \
    "^(core\\.(sshcommand|askpass|gitproxy)|ssh\\.variant|http\\..*|credential\\..*)$"
#define REMOTE_KEYS "^(proxy|proxyauthmethod|uploadpack|receivepack)$"
#define FILE_SCHEME "file://"
#define LITERAL_KEY "key::"

/* A mirror's git reads the global settings itself, so only the project's own are copied. */
static char *copy_login_settings(const struct host_settings *settings, const char *root,
                                 const char *prefix, struct strings *copy,
                                 struct strings *dependencies)
{
    struct host_settings general = {0};
    char *problem = host_settings_read(GIT_EVERY_PROJECT, ".", &general);
    dependencies_add_settings(&general, dependencies);
    for (size_t index = 0; problem == NULL && index < settings->keys.count; index++) {
        const char *const key = settings->keys.items[index];
        const char *const value = settings->values.items[index];
        const char *const own = text_starts_with(key, prefix) ? key + strlen(prefix) : "";
        const bool is_remotes = pattern_text_matches(REMOTE_KEYS, own, false);
        if (!is_remotes && !pattern_text_matches(LOGIN_KEYS, key, false)) {
            continue;
        }
        if (!dependencies_add_named(value, root, dependencies)) {
            problem = text_format(
                "%s names a file in the project, or in another place that commands can write; move "
                "that file out of it",
                key);
        } else if (is_remotes) {
            char *const renamed = text_format("remote." MIRROR_REMOTE ".%s", own);
            git_config_add(copy, renamed, value);
            free(renamed);
        } else if (!strings_contain(&general.files, settings->files.items[index])) {
            git_config_add(copy, key, value);
        }
    }
    host_settings_free(&general);
    return problem;
}

/* A path becomes a real one. git takes a relative one from the top of the working tree. */
static char *settle_url(const char *url, const char *top)
{
    const char *const protocol = mirror_url_protocol(url);
    if (protocol == NULL || strcmp(protocol, "file") != 0) {
        return memory_copy_text(url);
    }
    struct buffer decoded = {0};
    const bool has_scheme = text_starts_with(url, FILE_SCHEME);
    for (const char *cursor = url + strlen(FILE_SCHEME); has_scheme && *cursor != '\0';) {
        buffer_printf(&decoded, "%c", text_read_url_byte(&cursor));
    }
    char *const path = folders_expand(has_scheme ? buffer_text(&decoded) : url);
    char *const whole = text_format("%s/%s", path[0] == '/' ? "" : top, path);
    char *const real = path_resolve_partly(whole);
    free(whole);
    free(path);
    buffer_free(&decoded);
    return real;
}

static void add_values(const struct host_settings *settings, const char *prefix, const char *name,
                       struct strings *values)
{
    for (size_t index = 0; index < settings->keys.count; index++) {
        const char *const key = settings->keys.items[index];
        if (text_starts_with(key, prefix) && strcmp(key + strlen(prefix), name) == 0) {
            strings_add(values, settings->values.items[index]);
        }
    }
}

/* Adds the URL to fetch from and then those to push to, rewritten and as they are written. */
static bool find_urls(const char *root, const char *name, const struct host_settings *settings,
                      const char *prefix, struct strings *urls, struct strings *spellings)
{
    struct strings written = {0};
    add_values(settings, prefix, "url", &written);
    const bool found =
        written.count > 0 &&
        git_lines((const char *[]){"-C", root, "remote", "get-url", "--", name, NULL}, urls) &&
        git_lines(
            (const char *[]){"-C", root, "remote", "get-url", "--push", "--all", "--", name, NULL},
            urls);
    if (found) {
        strings_add(spellings, written.items[0]);
        add_values(settings, prefix, "pushurl", spellings);
    }
    if (found && spellings->count == 1) {
        strings_extend(spellings, &written);
    }
    strings_free(&written);
    return found;
}

static char *pin_urls(const char *root, const char *folder, const struct strings *urls,
                      const struct strings *spellings, const struct strings *login,
                      struct git_remote *remote)
{
    struct strings facts = {0};
    git_lines(
        (const char *[]){"-C", root, "rev-parse", "--show-object-format", "--show-toplevel", NULL},
        &facts);
    char *problem = facts.count > 0 ? NULL : text_format("git cannot read %s; mend it", root);
    for (size_t index = 0; problem == NULL && index < urls->count; index++) {
        char *const url = settle_url(urls->items[index], facts.count > 1 ? facts.items[1] : root);
        strings_take(&remote->urls, git_url_without_login(url));
        strings_take(&remote->spellings,
                     git_url_without_login(
                         (spellings->count == urls->count ? spellings : urls)->items[index]));
        if (mirror_url_protocol(url) == NULL || url[0] == '-') {
            problem = text_format("%s is not a URL of ssh, https, http or git, or a path; give the "
                                  "remote one of those",
                                  remote->urls.items[index]);
        } else if (strpbrk(url, url[0] == '/' ? "\n" : "\n? '\"") != NULL) {
            problem =
                text_format("%s has a space, a quote, a question mark or a line break; write "
                            "it as %%XX, such as %%20, in a URL that starts with its protocol",
                            remote->urls.items[index]);
        } else if (url[0] == '/') {
            problem = dependencies_add_local_remote(url, root, &remote->dependencies);
        }
        problem = problem != NULL ? problem : dependencies_check(&remote->dependencies, root);
        if (problem == NULL && !mirror_prepare(folder, url, facts.items[0], login)) {
            problem = text_format("%s: cannot make a repository there; see above", folder);
        }
        free(url);
    }
    strings_free(&facts);
    return problem;
}

char *git_pin_remote(const char *root, const char *folder, const char *name,
                     struct git_remote *remote)
{
    struct host_settings settings = {0};
    struct strings urls = {0};
    struct strings spellings = {0};
    struct strings login = {0};
    char *const prefix = text_format("remote.%s.", name);
    char *problem = host_settings_read(root, "^(remote|url)\\.|" LOGIN_KEYS, &settings);
    if (problem == NULL && settings.repository == NULL) {
        problem = text_format("%s is in no git repository; name the project with --cwd", root);
    } else if (problem == NULL && !find_urls(root, name, &settings, prefix, &urls, &spellings)) {
        problem = text_format("your git settings for %s have no remote \"%s\"; one that a command "
                              "added holds only in the sandbox, so run `git remote add` outside",
                              root, name);
    }
    problem = problem != NULL
                  ? problem
                  : copy_login_settings(&settings, root, prefix, &login, &remote->dependencies);
    if (problem == NULL) {
        remote->name = memory_copy_text(name);
        remote->repository = memory_copy_text(settings.repository);
        problem = pin_urls(root, folder, &urls, &spellings, &login, remote);
    }
    free(prefix);
    strings_free(&login);
    strings_free(&spellings);
    strings_free(&urls);
    host_settings_free(&settings);
    return problem;
}

/* Without a key's name, git asks OpenPGP and X.509 for the committer's. */
static char *find_key(const char *root, const char *folder, const char *named,
                      struct git_signer *signer)
{
    const bool is_ssh = strcmp(signer->format, "ssh") == 0;
    struct strings committer = {0};
    char *problem = NULL;
    if (named != NULL && is_ssh && pattern_text_matches("^(" LITERAL_KEY "|ssh-)", named, false)) {
        const size_t skipped = text_starts_with(named, LITERAL_KEY) ? strlen(LITERAL_KEY) : 0;
        signer->key = text_format("%s/" GIT_LITERAL_KEY_FILE, folder);
        if (!locked_file_replace(signer->key, bytes_of_text(named + skipped), 0600)) {
            problem = text_format("%s: %s; make room there", signer->key, strerror(errno));
        }
    } else if (named != NULL) {
        signer->key = is_ssh ? folders_resolve(named) : memory_copy_text(named);
    } else if (!is_ssh &&
               git_lines((const char *[]){"-C", root, "var", "GIT_COMMITTER_IDENT", NULL},
                         &committer) &&
               committer.count == 1) {
        signer->key =
            text_format("%.*s", (int)strcspn(committer.items[0], ">") + 1, committer.items[0]);
    } else {
        problem = memory_copy_text("your git settings name no key to sign with; set "
                                   "user.signingKey with `git config`");
    }
    strings_free(&committer);
    return problem;
}

char *git_pin_signer(const char *root, const char *folder, struct git_signer *signer)
{
    struct host_settings settings = {0};
    char *problem = host_settings_read(root, "^gpg\\.|^user\\.signingkey$", &settings);
    const char *const format = host_settings_value(&settings, "gpg.format");
    signer->format = memory_copy_text(format != NULL ? format : "openpgp");
    char *const key = text_format("gpg.%s.program", signer->format);
    const char *name = host_settings_value(&settings, key);
    if (name == NULL && strcmp(signer->format, "openpgp") == 0) {
        name = host_settings_value(&settings, "gpg.program");
    }
    name = name != NULL                          ? name
           : strcmp(signer->format, "ssh") == 0  ? "ssh-keygen"
           : strcmp(signer->format, "x509") == 0 ? "gpgsm"
                                                 : "gpg";
    if (problem == NULL && strchr(name, '/') != NULL) {
        signer->program = folders_resolve(name);
    } else if (problem == NULL) {
        signer->program = program_find(name, root, &problem);
    }
    if (problem == NULL) {
        problem = find_key(root, folder, host_settings_value(&settings, "user.signingkey"), signer);
    }
    problem = problem != NULL ? problem : dependencies_check_signer(signer, root);
    free(key);
    host_settings_free(&settings);
    return problem;
}
