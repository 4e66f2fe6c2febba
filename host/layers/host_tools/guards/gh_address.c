/* Reads the ways in which git and gh spell a repository. */
#include "host/base/text/pattern.h"
#include "host/layers/host_tools/guards/gh_target.h"
#include "runtime/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define NAME "[A-Za-z0-9._-]+"

/* `path` starts with OWNER/NAME. */
static char *join(struct bytes host, const char *path)
{
    const char *const name = strchr(path, '/') + 1;
    char *repository = text_format("%.*s/%.*s", (int)host.length, host.data,
                                   (int)(name + strcspn(name, "/") - path), path);
    for (char *letter = repository; *letter != '\0'; letter++) {
        *letter = (char)tolower((unsigned char)*letter);
    }
    if (text_starts_with(repository, "www.") || text_starts_with(repository, "ssh.github.com/")) {
        memmove(repository, repository + 4, strlen(repository + 4) + 1);
    }
    if (!gh_repository_is_plain(repository)) {
        free(repository);
        repository = NULL;
    }
    return repository;
}

char *gh_repository_of_remote(const char *address)
{
    static const char form[] =
        "^((https?|ssh|git|git\\+ssh|ssh\\+git|git\\+https)://"
        "([^/@?#]*@)?" NAME "(:[0-9]*)?/|(" NAME "@)?" NAME ":/?)" NAME "/" NAME "/?$";
    if (!pattern_text_matches(form, address, false)) {
        return NULL;
    }
    const char *const scheme_end = strstr(address, "://");
    const char *const at = strchr(address, '@');
    const char *const start = at != NULL ? at + 1 : scheme_end != NULL ? scheme_end + 3 : address;
    const struct bytes host = {start, strcspn(start, ":/")};
    const char *const path = strchr(start, scheme_end != NULL ? '/' : ':') + 1;
    char *const repository = join(host, path + (path[0] == '/'));
    const size_t length = repository != NULL ? strlen(repository) : 0;
    if (length > 4 && strcmp(repository + length - 4, ".git") == 0) {
        repository[length - 4] = '\0';
    }
    return repository;
}

char *gh_repository_of_name(const char *text, const char *host)
{
    if (pattern_text_matches("^" NAME "/" NAME "$", text, false)) {
        return join(bytes_of_text(host), text);
    }
    if (pattern_text_matches("^" NAME "/" NAME "/" NAME "$", text, false)) {
        return join((struct bytes){text, strcspn(text, "/")}, strchr(text, '/') + 1);
    }
    return gh_repository_of_remote(text);
}

char *gh_repository_of_page(const char *address)
{
    if (!pattern_text_matches("^https?://" NAME "/" NAME "/" NAME "/", address, false) ||
        strstr(address, "/..") != NULL) {
        return NULL;
    }
    const char *const host = strstr(address, "://") + 3;
    return join((struct bytes){host, strcspn(host, "/")}, strchr(host, '/') + 1);
}
