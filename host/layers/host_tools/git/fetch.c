/* Lists the remote's refs for a caller, fetches the ones that it wants into the mirror, and lets
 * the mirror's git send them. So the mirror holds no more than was asked for. */
#include "host/layers/host_tools/git/helper.h"
#include "host/layers/host_tools/git/mirror.h"
#include "host/layers/host_tools/git/packet.h"
#include "host/layers/host_tools/git/process.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PEELED "^{}"
#define SYMBOLIC "ref: "

struct conversation {
    json_t *names;   /* For each object that the remote listed, the name of a ref to it. */
    json_t *fetched; /* Its keys are the objects that the mirror is known to have. */
};

/* Turns the lines of `git ls-remote --symref` into packets. A ref's line follows the one that says
 * where it points, and comes before the one that says what it peels to. */
static void convert_listing(struct conversation *talk, char *listing, struct buffer *list)
{
    struct buffer pending = {0};
    const char *target = NULL;
    for (char *line = NULL; (line = strsep(&listing, "\n")) != NULL && listing != NULL;) {
        const char *const value = strsep(&line, "\t");
        if (text_starts_with(value, SYMBOLIC)) {
            target = value + strlen(SYMBOLIC);
        } else if (line != NULL && strstr(line, PEELED) != NULL) {
            buffer_printf(&pending, " peeled:%s", value);
        } else if (line != NULL) {
            if (pending.length > 0) {
                packet_append(list, "%s\n", pending.data);
            }
            buffer_cut(&pending, 0);
            buffer_printf(&pending, "%s %s%s%s", value, line,
                          target != NULL ? " symref-target:" : "", target != NULL ? target : "");
            json_object_set_new(talk->names, value, json_string_nocheck(line));
            target = NULL;
        }
    }
    if (pending.length > 0) {
        packet_append(list, "%s\n", pending.data);
    }
    buffer_free(&pending);
}

static bool list_refs(struct conversation *talk)
{
    struct buffer listing = {0};
    struct buffer list = {0};
    const bool listed = git_run((const char *[]){"ls-remote", "--symref", MIRROR_REMOTE, NULL},
                                (struct git_streams){.output = &listing}) == 0;
    if (listed) {
        convert_listing(talk, listing.data, &list);
    }
    buffer_free(&listing);
    return listed && packet_send_list(&list);
}

/* Refs are kept under a hash of their names, which cannot clash as a/b does with a deleted a. A
 * caller repeats what it wants in each round of its negotiation. */
static bool fetch_wanted(struct conversation *talk, const struct strings *request)
{
    struct buffer refspecs = {0};
    for (size_t index = 0; index < request->count; index++) {
        const char *const line = request->items[index];
        const char *const object = text_starts_with(line, "want ") ? line + strlen("want ") : "";
        if (!git_is_object_name(object) || json_object_get(talk->fetched, object) != NULL) {
            continue;
        }
        const char *const name = json_string_value(json_object_get(talk->names, object));
        json_object_set_new(talk->fetched, object, json_true());
        if (name != NULL) {
            buffer_printf(&refspecs, "+%s:" MIRROR_FETCHED_REFS "/%016" PRIx64 "\n", object,
                          text_hash(TEXT_HASH_START, name));
        } else {
            buffer_printf(&refspecs, "%s\n", object);
        }
    }
    const bool fetched =
        refspecs.length == 0 || mirror_fetch("--no-prune", buffer_bytes(&refspecs));
    buffer_free(&refspecs);
    return fetched;
}

static bool ask_mirror(const char *option, struct bytes request)
{
    setenv("GIT_PROTOCOL", "version=2", 1);
    const int status =
        git_run((const char *[]){"upload-pack", "--stateless-rpc", option, ".", NULL},
                (struct git_streams){.input = request});
    unsetenv("GIT_PROTOCOL");
    return status == 0;
}

int git_fetch_serve(void)
{
    struct conversation talk = {json_object(), json_object()};
    bool working = ask_mirror("--advertise-refs", bytes_of_text(""));
    for (bool more = working; more;) {
        struct strings request = {0};
        struct buffer raw = {0};
        more = packet_read_list(STDIN_FILENO, &request, &raw) && request.count > 0;
        if (more && strings_contain(&request, "command=ls-refs")) {
            working = list_refs(&talk);
        } else if (more) {
            working = fetch_wanted(&talk, &request) && ask_mirror("--strict", buffer_bytes(&raw));
        } else if (request.count > 0) {
            log_error("git's request was cut off, or is over 32 MiB; fetch fewer refs at a time");
            working = false;
        }
        more = more && working;
        strings_free(&request);
        buffer_free(&raw);
    }
    json_decref(talk.names);
    json_decref(talk.fetched);
    return working ? EXIT_SUCCESS : GIT_STATUS_FATAL;
}
