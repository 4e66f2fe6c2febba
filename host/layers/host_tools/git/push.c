/* The hook that takes a caller's push from the mirror's git, as githooks(5) describes proc-receive.
 * It has the relay record the push and ask the user if need be, pushes with the user's login, and
 * reports what the remote said. The mirror's own refs stay as they are. */
#include "host/layers/host_tools/git/helper.h"
#include "host/layers/host_tools/git/mirror.h"
#include "host/layers/host_tools/git/packet.h"
#include "host/layers/host_tools/git/process.h"
#include "host/layers/host_tools/git/push_review.h"
#include "host/layers/host_tools/protocol/frame.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FROM_REMOTE "remote: "

enum {
    UPDATES_MAX = 500,
    OPTIONS_MAX = 32,
    OPTION_BYTES_MAX = 1024,
    /* With more, a question lists refs without their commits. */
    DETAILED_UPDATES_MAX = 8,
    ANSWER_BYTES_MAX = 64 * 1024,
};

struct push {
    struct strings commands; /* `updates` points into it. */
    struct ref_update *updates;
    struct strings options;
    bool is_atomic;
};

static bool read_push(struct push *push)
{
    struct strings greeting = {0};
    struct buffer raw = {0};
    struct buffer reply = {0};
    bool read = packet_read_list(&greeting, &raw) && greeting.count == 1;
    const bool has_options = read && strstr(greeting.items[0], " push-options") != NULL;
    push->is_atomic = read && strstr(greeting.items[0], " atomic") != NULL;
    packet_append(&reply, "version=1%c%s\n", '\0', has_options ? "push-options" : "");
    read = packet_send_list(&reply) && read && packet_read_list(&push->commands, &raw) &&
           (!has_options || packet_read_list(&push->options, &raw));
    strings_free(&greeting);
    buffer_free(&raw);
    return read;
}

/* Returns NULL, or why all of the push is refused. */
static const char *parse_updates(struct push *push)
{
    const bool too_many = push->commands.count > UPDATES_MAX;
    const char *refusal = too_many ? "over 500 refs; push fewer at a time" : NULL;
    push->updates = memory_zeroed((push->commands.count + 1) * sizeof *push->updates);
    for (size_t index = 0; index < push->commands.count; index++) {
        char *const command = push->commands.items[index];
        if (too_many) {
            push->updates[index].ref = strrchr(command, ' ') + 1;
        } else if (!ref_update_parse(command, &push->updates[index])) {
            refusal = "a ref's name is not valid, or is over 255 bytes";
        }
    }
    for (size_t index = 0; index < push->options.count; index++) {
        if (index >= OPTIONS_MAX || strlen(push->options.items[index]) > OPTION_BYTES_MAX) {
            refusal = "over 32 push options, or one over 1024 bytes";
        }
    }
    return refusal;
}

static const char *reason_to_ask(const struct push *push, const struct git_remote *remote)
{
    const char *reason = NULL;
    for (size_t index = 0; reason == NULL && index < push->commands.count; index++) {
        reason = ref_update_reason_to_ask(&push->updates[index], &remote->branches);
    }
    /* A server can take one as an order to merge, or to skip its checks. */
    return reason == NULL && push->options.count > 0 ? "a push option always asks" : reason;
}

/* Returns NULL, or why the push is refused. */
static const char *consult_relay(const struct push *push, const struct git_remote *remote,
                                 const char *url)
{
    const char *const reason = reason_to_ask(push, remote);
    for (size_t index = 0; reason != NULL && index < push->commands.count; index++) {
        if (!ref_update_starts_at_remote(&push->updates[index])) {
            return "a ref is not where the push expects it at the remote; fetch, and push again";
        }
    }
    struct strings words = {0};
    strings_add_all(&words, (const char *[]){FRAME_VERSION, reason != NULL ? reason : "",
                                             remote->name, url, NULL});
    ref_updates_describe(push->updates, push->commands.count,
                         reason != NULL && push->commands.count <= DETAILED_UPDATES_MAX, &words);
    for (size_t index = 0; index < push->options.count; index++) {
        strings_take(&words, text_format("with the option %s", push->options.items[index]));
    }
    struct frame_sink sink = {.file = STDERR_FILENO, .room = ANSWER_BYTES_MAX};
    const bool agrees =
        frame_send_words(GIT_RELAY_DESCRIPTOR, FRAME_PUSH, (const char *const *)words.items) &&
        frame_receive_stream(GIT_RELAY_DESCRIPTOR, &sink) == 0;
    strings_free(&words);
    return agrees ? NULL : "the user did not approve it";
}

/* The permits are read anew, since a caller can hold its connection open while they change. */
static const char *seek_consent(const struct push *push)
{
    const char *const url = getenv(GIT_HOOK_URL);
    struct git_permits permits = {0};
    free(git_permits_load(getenv(GIT_HOOK_FOLDER), &permits));
    const struct git_remote *const remote = git_permits_find(&permits, getenv(GIT_HOOK_REMOTE));
    const char *const refusal = remote == NULL || !strings_contain(&remote->urls, url)
                                    ? "the user no longer allows this remote"
                                    : consult_relay(push, remote, url);
    git_permits_free(&permits);
    return refusal;
}

/* Only what the user approved is forced, and only while the remote has what the user was shown. */
static struct strings push_arguments(const struct push *push)
{
    struct strings arguments = {0};
    strings_add_all(&arguments,
                    (const char *[]){"push", "--porcelain", "--no-verify", "--no-follow-tags",
                                     "--recurse-submodules=no",
                                     push->is_atomic ? "--atomic" : "--no-atomic", NULL});
    for (size_t index = 0; index < push->options.count; index++) {
        strings_take(&arguments, text_format("--push-option=%s", push->options.items[index]));
    }
    strings_add(&arguments, MIRROR_REMOTE);
    for (size_t index = 0; index < push->commands.count; index++) {
        const struct ref_update *const update = &push->updates[index];
        if (update->kind == UPDATE_FORCE || update->kind == UPDATE_DELETE) {
            strings_take(&arguments,
                         text_format("--force-with-lease=%s:%s", update->ref, update->old));
        }
        strings_take(
            &arguments,
            text_format("%s:%s", update->kind == UPDATE_DELETE ? "" : update->new, update->ref));
    }
    return arguments;
}

/* The caller's git puts "remote: " before each line, and words the outcome itself. What the host's
 * git says besides matters only if it got no answer for a ref. */
static void pass_messages(char *messages, bool all)
{
    for (const char *line = NULL; (line = strsep(&messages, "\n")) != NULL && messages != NULL;) {
        if (text_starts_with(line, FROM_REMOTE)) {
            fprintf(stderr, "%s\n", line + strlen(FROM_REMOTE));
        } else if (all) {
            fprintf(stderr, "%s\n", line);
        }
    }
}

/* A line of --porcelain is "FLAG\tFROM:TO\tSUMMARY (REASON)". Returns whether the ref has one. */
static bool report_update(const struct ref_update *update, const char *outcomes,
                          struct buffer *report)
{
    char *const key =
        text_format("\t%s:%s\t", update->kind == UPDATE_DELETE ? "" : update->new, update->ref);
    const char *const found = strstr(outcomes, key);
    const bool answered = found != NULL && found > outcomes;
    if (!answered) {
        packet_append(report, "ng %s the host's git could not push it", update->ref);
    } else if (found[-1] == '!') {
        const char *const summary = found + strlen(key);
        const size_t length = strcspn(summary, "\n");
        const size_t open = strcspn(summary, "(");
        const bool has_reason = open + 2 < length;
        packet_append(report, "ng %s %.*s", update->ref,
                      (int)size_min(has_reason ? length - open - 2 : length, OPTION_BYTES_MAX),
                      has_reason ? summary + open + 1 : summary);
    } else {
        packet_append(report, "ok %s", update->ref);
    }
    free(key);
    return answered;
}

static void push_to_remote(const struct push *push, struct buffer *report)
{
    struct strings arguments = push_arguments(push);
    struct buffer outcomes = {0};
    struct buffer messages = {0};
    git_run((const char *const *)arguments.items,
            (struct git_streams){.output = &outcomes, .errors = &messages});
    bool answered = true;
    for (size_t index = 0; index < push->commands.count; index++) {
        answered = report_update(&push->updates[index], buffer_text(&outcomes), report) && answered;
    }
    pass_messages(messages.data, !answered);
    buffer_free(&messages);
    buffer_free(&outcomes);
    strings_free(&arguments);
}

int git_hook_main(void)
{
    struct push push = {0};
    struct buffer report = {0};
    git_use(getenv(GIT_HOOK_GIT));
    const bool read = read_push(&push);
    const char *refusal = read ? parse_updates(&push) : NULL;
    refusal = read && refusal == NULL ? seek_consent(&push) : refusal;
    for (size_t index = 0; refusal != NULL && index < push.commands.count; index++) {
        packet_append(&report, "ng %s %s", push.updates[index].ref, refusal);
    }
    if (read && refusal == NULL) {
        push_to_remote(&push, &report);
    }
    const bool reported = read && packet_send_list(&report);
    free(push.updates);
    strings_free(&push.commands);
    strings_free(&push.options);
    return reported ? EXIT_SUCCESS : GIT_STATUS_FATAL;
}
