#include "host/layers/host_tools/git/summary.h"

#include "host/base/text/quote.h"
#include "host/base/text/terminal.h"
#include "host/layers/host_tools/git/permits.h"
#include "runtime/base/log.h"
#include "runtime/base/removal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

json_t *git_permits_describe(const char *root)
{
    struct git_permits permits = {0};
    char *const problem = git_permits_in_force(root, &permits);
    if (problem != NULL) {
        log_warning("%s", problem);
    }
    json_t *const description = git_permits_to_json(&permits);
    json_object_del(description, "version");
    const json_t *const remotes = json_object_get(description, "remotes");
    for (size_t index = 0; index < json_array_size(remotes); index++) {
        json_object_del(json_array_get(remotes, index), "dependencies");
    }
    git_permits_free(&permits);
    free(problem);
    return description;
}

void git_permits_print(const char *root)
{
    struct git_permits permits = {0};
    free(git_permits_in_force(root, &permits));
    for (size_t index = 0; index < permits.remote_count; index++) {
        const struct git_remote *const remote = &permits.remotes[index];
        char *const patterns = quote_words(&remote->branches);
        terminal_say(TONE_PLAIN, "git remote %s: %s; %s%s", remote->name, remote->urls.items[1],
                     remote->branches.count > 0 ? "pushed without a question: " : "every push asks",
                     patterns);
        free(patterns);
    }
    if (permits.signer.format != NULL) {
        terminal_say(TONE_PLAIN, "git signing: by the host, with %s", permits.signer.key);
    }
    git_permits_free(&permits);
}

bool git_permits_forget(const char *root)
{
    char *const folder = git_permits_folder(root);
    const bool removed = removal_remove(AT_FDCWD, folder);
    if (!removed) {
        log_error("%s: %s; remove it yourself, since it lets commands use your git login", folder,
                  strerror(errno));
    }
    free(folder);
    return removed;
}
