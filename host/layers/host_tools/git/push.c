/* Takes a caller's push, as gitprotocol-pack(5) describes. It shows the caller the remote's refs,
 * has git check the objects, has the relay record the push and ask the user if need be, pushes with
 * the user's login, and reports what the remote said. */
#include "host/layers/host_tools/git/helper.h"
#include "host/layers/host_tools/git/mirror.h"
#include "host/layers/host_tools/git/packet.h"
#include "host/layers/host_tools/git/push_target.h"
#include "host/layers/host_tools/protocol/frame.h"
#include "runtime/base/text.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CAPABILITIES "report-status delete-refs quiet atomic ofs-delta push-options"

enum {
    UPDATES_MAX = 500,
    OPTIONS_MAX = 32,
    OPTION_BYTES_MAX = 1024,
    /* With more, a question lists refs without their commits. */
    DETAILED_UPDATES_MAX = 8,
    ANSWER_BYTES_MAX = 64 * 1024,
};

struct push {
    const struct git_push_call *call;
    struct push_target target;
    struct quarantine quarantine;
    struct strings commands; /* The request's updates point into it. */
    struct push_request request;
    size_t name_digits; /* Of an object's name. git would read one of another length as a ref's. */
    bool has_pack;
    bool is_accepted; /* The remote took at least one ref. */
    bool is_mirror_current;
    const char *refusal; /* Why all of it is refused, or NULL. */
};

/* The caller's git must see the remote as it is now, to say what is up to date, stale or behind. */
static bool advertise(struct push *push)
{
    const struct ref_listing *const refs = &push->target.refs;
    char *const format = mirror_setting("extensions.objectformat", "sha1");
    if (format == NULL) {
        return false;
    }
    struct buffer list = {0};
    const size_t count = refs->names.count;
    push->name_digits = strcmp(format, "sha1") == 0 ? GIT_SHA1_DIGITS : GIT_SHA256_DIGITS;
    char *const nothing = text_format("%0*d", (int)push->name_digits, 0);
    packet_append(&list, "%s %s%c" CAPABILITIES " object-format=%s\n",
                  count > 0 ? refs->objects.items[0] : nothing,
                  count > 0 ? refs->names.items[0] : "capabilities^{}", '\0', format);
    for (size_t index = 1; index < count; index++) {
        packet_append(&list, "%s %s\n", refs->objects.items[index], refs->names.items[index]);
    }
    free(nothing);
    free(format);
    return packet_send_list(&list);
}

/* The first command ends with the capabilities that the caller uses. Cuts those off. */
static const char *take_capabilities(char *command)
{
    char *space = strchr(command, ' ');
    for (int skipped = 0; space != NULL && skipped < 2; skipped++) {
        space = strchr(space + 1, ' ');
    }
    if (space != NULL) {
        *space = '\0';
    }
    return space != NULL ? space + 1 : "";
}

static bool read_request(struct push *push)
{
    struct push_request *const request = &push->request;
    struct buffer raw = {0};
    const char *capabilities = "";
    bool read = packet_read_list(STDIN_FILENO, &push->commands, &raw);
    request->updates = memory_zeroed((push->commands.count + 1) * sizeof *request->updates);
    for (size_t index = 0; read && index < push->commands.count; index++) {
        char *const command = push->commands.items[index];
        /* A shallow clone names where its history ends. The mirror has the rest. */
        if (text_starts_with(command, "shallow ")) {
            continue;
        }
        capabilities = request->count == 0 ? take_capabilities(command) : capabilities;
        struct ref_update *const update = &request->updates[request->count++];
        if (!ref_update_parse(command, update) || strlen(update->new) != push->name_digits) {
            push->refusal = "a ref's name is not valid, or is over 255 bytes";
        }
        push->has_pack = push->has_pack || update->kind != UPDATE_DELETE;
    }
    request->is_atomic = strstr(capabilities, "atomic") != NULL;
    read = read && (strstr(capabilities, "push-options") == NULL ||
                    packet_read_list(STDIN_FILENO, &request->options, &raw));
    for (size_t index = 0; index < request->options.count; index++) {
        if (index >= OPTIONS_MAX || strlen(request->options.items[index]) > OPTION_BYTES_MAX) {
            push->refusal = "over 32 push options, or one over 1024 bytes";
        }
    }
    if (request->count > UPDATES_MAX) {
        push->refusal = "over 500 refs; push fewer at a time";
    }
    buffer_free(&raw);
    return read;
}

static bool has_histories(const struct strings *objects)
{
    struct buffer lines = {0};
    for (size_t index = 0; index < objects->count; index++) {
        buffer_printf(&lines, "%s\n", objects->items[index]);
    }
    const bool has = mirror_has_histories(buffer_bytes(&lines));
    buffer_free(&lines);
    return has;
}

/* Commits that arrived only after a question, with another push, would not be in it. */
static bool has_all_objects(const struct push_request *request)
{
    struct strings objects = {0};
    for (size_t index = 0; index < request->count; index++) {
        const struct ref_update *const update = &request->updates[index];
        strings_add_once(&objects, update->kind != UPDATE_CREATE ? update->old : NULL);
        strings_add_once(&objects, update->kind != UPDATE_DELETE ? update->new : NULL);
    }
    const bool has = has_histories(&objects);
    strings_free(&objects);
    return has;
}

/* The caller leaves out what the remote has, so the mirror fetches that first. If that fails,
 * the push may still need none of it. */
static bool receive_objects(struct push *push)
{
    quarantine_leave();
    if (!push->is_mirror_current) {
        mirror_catch_up(&push->target.refs.names);
    }
    quarantine_enter(&push->quarantine);
    return !push->has_pack || quarantine_receive(&push->quarantine);
}

static const char *reason_to_ask(const struct push_request *request,
                                 const struct git_remote *remote)
{
    const char *reason = NULL;
    for (size_t index = 0; reason == NULL && index < request->count; index++) {
        reason = ref_update_reason_to_ask(&request->updates[index], &remote->branches);
    }
    /* A server can take one as an order to merge, or to skip its checks. */
    return reason == NULL && request->options.count > 0 ? "a push option always asks" : reason;
}

/* Returns NULL, or why the push is refused. */
static const char *consult_relay(const struct push *push, const struct git_remote *remote)
{
    const struct push_request *const request = &push->request;
    const char *const reason = reason_to_ask(request, remote);
    struct strings words = {0};
    strings_add_all(&words, (const char *[]){FRAME_VERSION, reason != NULL ? reason : "",
                                             remote->name, push->call->url, NULL});
    if ((reason != NULL && !has_all_objects(request)) ||
        !ref_updates_describe(request->updates, request->count, &push->target.refs,
                              reason != NULL && request->count <= DETAILED_UPDATES_MAX, &words)) {
        strings_free(&words);
        return "objects are missing; fetch, and push again";
    }
    for (size_t index = 0; index < request->options.count; index++) {
        strings_take(&words, text_format("with the option %s", request->options.items[index]));
    }
    struct frame_sink sink = {.file = STDERR_FILENO, .room = ANSWER_BYTES_MAX};
    const bool agrees =
        frame_send_words(push->call->relay, FRAME_PUSH, (const char *const *)words.items) &&
        frame_receive_stream(push->call->relay, &sink) == 0;
    strings_free(&words);
    return agrees ? NULL : "the user did not approve it";
}

/* Returns NULL, or why the push is refused. The permits are read anew, since a caller can wait
 * while they change. */
static const char *seek_consent(const struct push *push)
{
    for (size_t index = 0; index < push->request.count; index++) {
        if (!ref_update_starts_at_remote(&push->request.updates[index], &push->target.refs)) {
            return "a ref is not where the push expects it at the remote; fetch, and push again";
        }
        ref_update_classify(&push->request.updates[index]);
    }
    struct git_permits permits = {0};
    free(git_permits_load(push->call->permits_folder, &permits));
    const struct git_remote *const remote = git_permits_find(&permits, push->call->remote_name);
    const char *const refusal = remote == NULL || !strings_contain(&remote->urls, push->call->url)
                                    ? "the user no longer allows this remote"
                                    : consult_relay(push, remote);
    git_permits_free(&permits);
    return refusal;
}

static bool carry_out(struct push *push)
{
    const bool received = receive_objects(push);
    const char *refusal = received ? push->refusal : "the host's git did not take the objects";
    if (refusal == NULL) {
        push_target_prepare(&push->target, &push->request);
        refusal = seek_consent(push);
    }
    if (refusal == NULL) {
        push_target_send(&push->target, &push->request);
    }
    struct buffer report = {0};
    packet_append(&report, "unpack %s\n", received ? "ok" : refusal);
    for (size_t index = 0; index < push->request.count; index++) {
        const struct ref_update *const update = &push->request.updates[index];
        if (refusal == NULL && update->refusal == NULL) {
            packet_append(&report, "ok %s\n", update->ref);
            push->is_accepted = true;
        } else {
            packet_append(&report, "ng %.4096s %s\n", update->ref,
                          refusal != NULL ? refusal : update->refusal);
        }
    }
    return packet_send_list(&report);
}

int git_push_serve(const struct git_push_call *call)
{
    struct push push = {.call = call};
    /* A git that fails stops reading, and what it said must still be passed on. The signal is
     * blocked, since ssh and a remote's hooks would inherit what signals_prepare ignores. */
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    sigprocmask(SIG_BLOCK, &broken_pipe, NULL);
    const bool advertised = quarantine_open(&push.quarantine, call->quarantine) &&
                            push_target_open(&push.target, call->url, &push.quarantine) &&
                            advertise(&push);
    /* The caller is busy with its answer meanwhile. */
    push.is_mirror_current = advertised && has_histories(&push.target.refs.objects);
    const bool served =
        advertised && read_request(&push) && (push.request.count == 0 || carry_out(&push));
    quarantine_close(&push.quarantine, push.is_accepted);
    if (push.is_accepted) {
        mirror_merge_packs(&push.target.refs.names);
    }
    push_target_close(&push.target);
    for (size_t index = 0; index < push.request.count; index++) {
        free(push.request.updates[index].refusal);
    }
    free(push.request.updates);
    strings_free(&push.request.options);
    strings_free(&push.commands);
    return served ? EXIT_SUCCESS : GIT_STATUS_FATAL;
}
