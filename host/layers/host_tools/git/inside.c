#include "host/layers/host_tools/git/inside.h"

#include "host/base/text/quote.h"
#include "host/layers/host_tools/git/helper.h"
#include "host/layers/host_tools/protocol/places.h"
#include "runtime/base/locked_file.h"
#include "runtime/git/config.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void stamp(const char *root, struct stamps *stamps)
{
    char *const folder = git_permits_folder(root);
    char *const path = git_permits_path(folder);
    stamps_add(stamps, path, STAMP_CONTENTS);
    free(path);
    free(folder);
}

/* Takes the settings. With none, it removes the file. */
static bool publish(const char *shared, const char *name, struct strings *settings)
{
    struct buffer text = {0};
    git_config_render(settings, &text);
    char *const path = text_format("%s/%s", shared, name);
    const bool done = settings->count > 0 ? locked_file_publish(path, buffer_bytes(&text))
                                          : unlink(path) == 0 || errno == ENOENT;
    buffer_free(&text);
    strings_free(settings);
    free(path);
    return done;
}

/* Another repository's remote of the same name is not the permitted one. A linked worktree's git
 * folder is under `worktrees`. */
static void include_for_repository(struct strings *settings, const char *repository,
                                   const char *name)
{
    for (const char *const *tail = (const char *[]){"", "/worktrees/*", NULL}; *tail != NULL;
         tail++) {
        struct buffer key = {0};
        buffer_append_text(&key, "includeIf.gitdir:");
        quote_for_glob(&key, repository);
        buffer_printf(&key, "%s.path", *tail);
        git_config_add(settings, key.data, name);
        buffer_free(&key);
    }
}

static bool route_remote(const struct git_remote *remote, size_t index, const char *shared,
                         struct strings *settings)
{
    struct strings own = {0};
    char *const key = text_format("remote.%s.vcs", remote->name);
    char *const name = text_format("git-remote-%zu", index);
    git_config_add(&own, key, GIT_TRANSPORT);
    include_for_repository(settings, remote->repository, name);
    const bool routed = publish(shared, name, &own);
    free(name);
    free(key);
    return routed;
}

static void route_signing(const struct git_signer *signer, struct strings *settings)
{
    static const char *const programs[] = {"gpg.program", "gpg.ssh.program", "gpg.x509.program"};
    for (size_t index = 0; index < COUNT_OF(programs); index++) {
        git_config_add(settings, programs[index], INSIDE_SHIMS "/" GIT_SIGN_SHIM);
    }
    git_config_add(settings, "gpg.format", signer->format);
    git_config_add(settings, "user.signingKey", signer->key);
}

char *git_inside_update(const char *root, const char *shared, struct stamps *stamps,
                        struct strings *shims)
{
    struct git_permits permits = {0};
    struct strings settings = {0};
    stamp(root, stamps);
    stamp(GIT_EVERY_PROJECT, stamps);
    char *problem = git_permits_in_force(root, &permits);
    bool written = true;
    for (size_t index = 0; written && index < permits.remote_count; index++) {
        written = route_remote(&permits.remotes[index], index, shared, &settings);
        strings_add_once(shims, GIT_REMOTE_SHIM);
    }
    if (permits.signer.format != NULL) {
        route_signing(&permits.signer, &settings);
        strings_add(shims, GIT_SIGN_SHIM);
    }
    if (problem == NULL && (!written || !publish(shared, INSIDE_GIT_SETTINGS_NAME, &settings))) {
        problem = text_format("%s: %s; make room there", shared, strerror(errno));
    }
    strings_free(&settings);
    git_permits_free(&permits);
    return problem;
}
