#include "host/layers/host_tools/git/push_target.h"

#include "host/base/text/quote.h"
#include "host/layers/host_tools/git/mirror.h"
#include "host/layers/host_tools/git/packet.h"
#include "runtime/base/io.h"
#include "runtime/base/text.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define USUAL_RECEIVER "git-receive-pack"

enum { REASON_BYTES_MAX = 1024, REPLY_PIECE_BYTES = 4096 };

/* A line starts with an object and a name. */
static void add_ref(char *line, struct ref_listing *refs)
{
    const char *const object = strsep(&line, " \t");
    const char *const name = strsep(&line, " ");
    if (name != NULL && git_is_object_name(object) && text_starts_with(name, "refs/") &&
        strchr(name, '^') == NULL) {
        strings_add(&refs->objects, object);
        strings_add(&refs->names, name);
    }
}

static bool list_by_path(struct push_target *target)
{
    struct strings lines = {0};
    /* The limit is for the mirror's git, and a hook may pass the push on to another remote. */
    unsetenv(MIRROR_PROTOCOL_VARIABLE);
    const bool started =
        git_dialogue_start((const char *[]){"receive-pack", target->url, NULL}, &target->session);
    const bool listed = setenv(MIRROR_PROTOCOL_VARIABLE, "file", 1) == 0 && started &&
                        packet_read_list(target->session.output, &lines, &target->greeting);
    for (size_t index = 0; index < lines.count; index++) {
        add_ref(lines.items[index], &target->refs);
    }
    strings_free(&lines);
    return listed;
}

static bool list_by_http(struct push_target *target, struct buffer *listing)
{
    return git_dialogue_start((const char *[]){"remote-http", MIRROR_REMOTE, target->url, NULL},
                              &target->session) &&
           git_dialogue_ask(&target->session, bytes_of_text("list for-push\n"), listing);
}

/* The program that takes pushes is asked, since the other may list other refs. It knows only
 * version 0 of the protocol. */
static bool list_by_command(const struct push_target *target, struct buffer *listing)
{
    return git_run((const char *[]){"-c", "protocol.version=0", "ls-remote", "--upload-pack",
                                    target->receiver, MIRROR_REMOTE, NULL},
                   (struct git_streams){.output = listing}) == 0;
}

bool push_target_open(struct push_target *target, const char *url,
                      const struct quarantine *quarantine)
{
    target->url = url;
    target->receiver = mirror_setting("remote." MIRROR_REMOTE ".receivepack", USUAL_RECEIVER);
    if (target->receiver == NULL) {
        return false;
    }
    target->route = url[0] == '/' && strcmp(target->receiver, USUAL_RECEIVER) == 0 ? PUSH_BY_PATH
                    : text_starts_with(mirror_url_protocol(url), "http")           ? PUSH_BY_HTTP
                                                                         : PUSH_BY_COMMAND;
    /* The remote's own git must not store its objects in the quarantine. */
    bool listed = target->route == PUSH_BY_PATH && list_by_path(target);
    quarantine_enter(quarantine);
    struct buffer listing = {0};
    listed = listed || (target->route == PUSH_BY_HTTP && list_by_http(target, &listing)) ||
             (target->route == PUSH_BY_COMMAND && list_by_command(target, &listing));
    char *rest = listing.data;
    for (char *line = NULL; (line = strsep(&rest, "\n")) != NULL;) {
        add_ref(line, &target->refs);
    }
    buffer_free(&listing);
    return listed;
}

/* A ref is changed only while it is what the push was judged against. Had it been moved back, even
 * an advance would bring it commits that no question showed. */
static bool needs_lease(const struct ref_update *update)
{
    return update->kind != UPDATE_CREATE;
}

static const char *source_of(const struct ref_update *update)
{
    return update->kind == UPDATE_DELETE ? "" : update->new;
}

/* A quoted option holds no line break. git refuses one with a control character. */
static void send_by_http(const struct push_target *target, const struct push_request *request,
                         struct buffer *outcomes)
{
    const struct ref_update *const end = request->updates + request->count;
    struct buffer lines = {0};
    buffer_printf(&lines, "option atomic %s\n", request->is_atomic ? "true" : "false");
    for (size_t index = 0; index < request->options.count; index++) {
        buffer_append_text(&lines, "option push-option ");
        quote_word(&lines, request->options.items[index]);
        buffer_append_text(&lines, "\n");
    }
    for (const struct ref_update *update = request->updates; update < end; update++) {
        if (needs_lease(update)) {
            buffer_printf(&lines, "option cas %s:%s\n", update->ref, update->old);
        }
    }
    for (const struct ref_update *update = request->updates; update < end; update++) {
        buffer_printf(&lines, "push %s:%s\n", source_of(update), update->ref);
    }
    buffer_append_text(&lines, "\n");
    git_dialogue_ask(&target->session, buffer_bytes(&lines), outcomes);
    buffer_free(&lines);
}

static struct strings send_pack_arguments(const struct push_target *target,
                                          const struct push_request *request)
{
    struct strings words = {0};
    strings_add_all(&words,
                    (const char *[]){"send-pack", "--helper-status", "--thin",
                                     request->is_atomic ? "--atomic" : "--no-atomic", NULL});
    strings_take(&words, target->route == PUSH_BY_PATH
                             ? memory_copy_text("--stateless-rpc")
                             : text_format("--receive-pack=%s", target->receiver));
    for (size_t index = 0; index < request->options.count; index++) {
        strings_take(&words, text_format("--push-option=%s", request->options.items[index]));
    }
    strings_add(&words, target->url);
    for (size_t index = 0; index < request->count; index++) {
        const struct ref_update *const update = &request->updates[index];
        if (needs_lease(update)) {
            strings_take(&words, text_format("--force-with-lease=%s:%s", update->ref, update->old));
        }
        strings_take(&words, text_format("%s:%s", source_of(update), update->ref));
    }
    return words;
}

/* After a failure, git must not wait for what was lost. */
static void tell_sender(struct push_target *target, struct bytes text)
{
    if (!io_write_all(target->sender.input, text.data, text.length)) {
        io_close(&target->sender.input);
    }
}

/* With --stateless-rpc, git-send-pack has no connection. It reads the remote's greeting from us,
 * and writes its request in packets. */
void push_target_prepare(struct push_target *target, const struct push_request *request)
{
    if (target->route == PUSH_BY_PATH) {
        struct strings words = send_pack_arguments(target, request);
        if (git_dialogue_start((const char *const *)words.items, &target->sender)) {
            tell_sender(target, buffer_bytes(&target->greeting));
        }
        strings_free(&words);
    }
}

/* On a thread, since the remote may have much to say before it has read all of the request. */
static void pass_reply(void *argument)
{
    struct push_target *const target = argument;
    char piece[REPLY_PIECE_BYTES];
    for (ssize_t count = 0; (count = read(target->session.output, piece, sizeof piece)) > 0;) {
        tell_sender(target, (struct bytes){piece, (size_t)count});
    }
    io_close(&target->sender.input);
}

/* Without a request, even an empty one, a path's git would complain. It would also wait for the
 * rest of a pack that could not be finished. */
static void end_request(struct push_target *target, bool has_begun)
{
    if (!has_begun && target->session.input >= 0) {
        io_write_all(target->session.input, "0000", strlen("0000"));
    }
    io_close(&target->session.input);
}

/* Once git-send-pack has the remote's reply, it prints an empty list and the outcomes. */
static void send_by_path(struct push_target *target, struct buffer *outcomes)
{
    uv_thread_t thread;
    if (target->sender.pid == 0 || uv_thread_create(&thread, pass_reply, target) != 0) {
        return;
    }
    const bool has_begun = packet_unwrap_list(target->sender.output, target->session.input);
    end_request(target, has_begun);
    if (has_begun) {
        packet_unwrap_list(target->sender.output, -1);
    }
    io_read_all(target->sender.output, GIT_OUTPUT_BYTES_MAX, outcomes);
    uv_thread_join(&thread);
    git_dialogue_end(&target->sender);
}

static void send_by_command(const struct push_target *target, const struct push_request *request,
                            struct buffer *outcomes)
{
    struct strings words = send_pack_arguments(target, request);
    git_run((const char *const *)words.items, (struct git_streams){.output = outcomes});
    strings_free(&words);
}

/* A line is "ok REF" or "error REF", perhaps with a reason. Others are about no ref. */
static void take_outcome(char *line, const struct push_request *request)
{
    const char *const verdict = strsep(&line, " ");
    const char *const ref = strsep(&line, " ");
    const bool is_ok = strcmp(verdict, "ok") == 0;
    for (size_t index = 0; ref != NULL && index < request->count; index++) {
        struct ref_update *const update = &request->updates[index];
        if (strcmp(update->ref, ref) == 0 && (is_ok || strcmp(verdict, "error") == 0)) {
            free(update->refusal);
            update->refusal =
                is_ok ? NULL
                      : text_format("%.*s", REASON_BYTES_MAX, line != NULL ? line : "failed");
        }
    }
}

void push_target_send(struct push_target *target, const struct push_request *request)
{
    struct buffer outcomes = {0};
    switch (target->route) {
    case PUSH_BY_HTTP:
        send_by_http(target, request, &outcomes);
        break;
    case PUSH_BY_PATH:
        send_by_path(target, &outcomes);
        break;
    case PUSH_BY_COMMAND:
        send_by_command(target, request, &outcomes);
        break;
    }
    for (size_t index = 0; index < request->count; index++) {
        request->updates[index].refusal = memory_copy_text(
            request->is_atomic ? "atomic push failed" : "the host's git could not push it");
    }
    char *rest = outcomes.data;
    for (char *line = NULL; (line = strsep(&rest, "\n")) != NULL && rest != NULL;) {
        take_outcome(line, request);
    }
    buffer_free(&outcomes);
}

void push_target_close(struct push_target *target)
{
    /* After a refusal, it would complain of a lost connection. */
    if (target->sender.pid > 0) {
        kill(-target->sender.pid, SIGKILL);
        git_dialogue_end(&target->sender);
    }
    if (target->route == PUSH_BY_PATH && target->session.pid > 0) {
        end_request(target, false);
    }
    git_dialogue_end(&target->session);
    buffer_free(&target->greeting);
    strings_free(&target->refs.objects);
    strings_free(&target->refs.names);
    free(target->receiver);
}
