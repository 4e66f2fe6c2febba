#include "host/layers/host_tools/git/push_target.h"

#include "host/base/text/quote.h"
#include "host/layers/host_tools/git/mirror.h"
#include "host/layers/host_tools/git/packet.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

enum { REASON_BYTES_MAX = 1024 };

static bool list_by_http(struct push_target *target, const char *protocol, struct buffer *listing)
{
    char *const command = text_format("remote-%s", protocol);
    const bool listed =
        git_dialogue_start((const char *[]){command, MIRROR_REMOTE, target->url, NULL},
                           &target->http) &&
        git_dialogue_ask(&target->http, bytes_of_text("list for-push\n"), listing);
    free(command);
    return listed;
}

/* The program that takes pushes is asked, since the other may list other refs. */
static bool list_by_connection(struct push_target *target, struct buffer *listing)
{
    target->receiver = mirror_setting("remote." MIRROR_REMOTE ".receivepack", "git-receive-pack");
    return target->receiver != NULL &&
           git_run((const char *[]){"ls-remote", "--upload-pack", target->receiver, MIRROR_REMOTE,
                                    NULL},
                   (struct git_streams){.output = listing}) == 0;
}

bool push_target_open(struct push_target *target, const char *url)
{
    const char *const protocol = mirror_url_protocol(url);
    struct buffer listing = {0};
    target->url = url;
    const bool listed = text_starts_with(protocol, "http")
                            ? list_by_http(target, protocol, &listing)
                            : list_by_connection(target, &listing);
    char *rest = listing.data;
    for (char *name = NULL; listed && (name = strsep(&rest, "\n")) != NULL;) {
        const char *const object = strsep(&name, " \t");
        if (name != NULL && git_is_object_name(object) && mirror_follows(name) &&
            strchr(name, '^') == NULL) {
            strings_add(&target->refs.objects, object);
            strings_add(&target->refs.names, name);
        }
    }
    buffer_free(&listing);
    return listed;
}

/* Only what the user approved is forced, and only while the remote has what the user was shown. */
static void list_changes(const struct push_request *request, struct strings *leases,
                         struct strings *refspecs)
{
    for (size_t index = 0; index < request->count; index++) {
        const struct ref_update *const update = &request->updates[index];
        if (update->kind == UPDATE_FORCE || update->kind == UPDATE_DELETE) {
            strings_take(leases, text_format("%s:%s", update->ref, update->old));
        }
        strings_take(
            refspecs,
            text_format("%s:%s", update->kind == UPDATE_DELETE ? "" : update->new, update->ref));
    }
}

/* A quoted option holds no line break. git refuses one with a control character. */
static void send_by_http(const struct push_target *target, const struct push_request *request,
                         const struct strings *leases, const struct strings *refspecs,
                         struct buffer *outcomes)
{
    struct buffer lines = {0};
    buffer_printf(&lines, "option atomic %s\n", request->is_atomic ? "true" : "false");
    for (size_t index = 0; index < request->options.count; index++) {
        buffer_append_text(&lines, "option push-option ");
        quote_word(&lines, request->options.items[index]);
        buffer_append_text(&lines, "\n");
    }
    for (size_t index = 0; index < leases->count; index++) {
        buffer_printf(&lines, "option cas %s\n", leases->items[index]);
    }
    for (size_t index = 0; index < refspecs->count; index++) {
        buffer_printf(&lines, "push %s\n", refspecs->items[index]);
    }
    buffer_append_text(&lines, "\n");
    git_dialogue_ask(&target->http, buffer_bytes(&lines), outcomes);
    buffer_free(&lines);
}

static void send_by_connection(const struct push_target *target, const struct push_request *request,
                               const struct strings *leases, const struct strings *refspecs,
                               struct buffer *outcomes)
{
    struct strings words = {0};
    strings_add_all(&words,
                    (const char *[]){"send-pack", "--helper-status", "--thin", "--receive-pack",
                                     target->receiver,
                                     request->is_atomic ? "--atomic" : "--no-atomic", NULL});
    for (size_t index = 0; index < request->options.count; index++) {
        strings_take(&words, text_format("--push-option=%s", request->options.items[index]));
    }
    for (size_t index = 0; index < leases->count; index++) {
        strings_take(&words, text_format("--force-with-lease=%s", leases->items[index]));
    }
    strings_add_all(&words, (const char *[]){"--", target->url, NULL});
    strings_extend(&words, refspecs);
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

void push_target_send(const struct push_target *target, const struct push_request *request)
{
    struct strings leases = {0};
    struct strings refspecs = {0};
    struct buffer outcomes = {0};
    list_changes(request, &leases, &refspecs);
    if (target->http.pid > 0) {
        send_by_http(target, request, &leases, &refspecs, &outcomes);
    } else {
        send_by_connection(target, request, &leases, &refspecs, &outcomes);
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
    strings_free(&refspecs);
    strings_free(&leases);
}

void push_target_close(struct push_target *target)
{
    git_dialogue_end(&target->http);
    strings_free(&target->refs.objects);
    strings_free(&target->refs.names);
    free(target->receiver);
}
