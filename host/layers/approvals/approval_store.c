#include "host/layers/approvals/approval_store.h"

#include "host/base/config/folders.h"
#include "host/base/config/server_folder.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LOOK_MS = 2, COLLECTION_MS = 2000, SAVING_MS = 20 * 1000 };

/* What follows ID and a dot in a file's name. An answer has OUTCOME.SOURCE there. */
static const char open_suffix[] = "json";
static const char granted_suffix[] = "granted";
static const char problem_suffix[] = "problem";

const char *const approval_outcome_names[] = {
    [APPROVAL_PENDING] = "pending",     [APPROVAL_APPROVED] = "approved",
    [APPROVAL_ALWAYS] = "always",       [APPROVAL_DENIED] = "denied",
    [APPROVAL_TIMED_OUT] = "timed_out", [APPROVAL_WITHDRAWN] = "withdrawn",
    [APPROVAL_FAILED] = "failed",
};

const char *const approval_source_names[] = {
    [APPROVAL_BY_TERMINAL] = "terminal",
    [APPROVAL_BY_CLIENT] = "client",
    [APPROVAL_BY_CONSOLE] = "console",
};

static char *locate(const char *server, const char *id, const char *suffix)
{
    return text_format("%s/approvals/%s.%s", server, id, suffix);
}

static char *locate_answer(const char *server, const char *id, struct approval_answer answer)
{
    return text_format("%s/approvals/%s.%s.%s", server, id, approval_outcome_names[answer.outcome],
                       approval_source_names[answer.source]);
}

/* Renames `from`, or removes it if `to` is NULL. Frees both, and keeps errno. */
static bool move(char *from, char *to)
{
    const bool moved = (to != NULL ? rename(from, to) : unlink(from)) == 0;
    const int error = errno;
    free(from);
    free(to);
    errno = error;
    return moved;
}

/* Frees `path`, and keeps errno. */
static bool exists(char *path)
{
    const bool found = access(path, F_OK) == 0;
    const int error = errno;
    free(path);
    errno = error;
    return found;
}

char *approval_store_folder(void)
{
    return text_format("%s/approvals", server_folder());
}

bool approval_store_put(const char *id, struct bytes question)
{
    char *const folder = approval_store_folder();
    char *const path = locate(server_folder(), id, open_suffix);
    const bool stored = server_folder_open() && io_make_folders(folder, 0700) &&
                        locked_file_publish(path, question);
    free(path);
    free(folder);
    return stored;
}

static bool put_answer(const char *server, const char *id, struct approval_answer answer)
{
    return move(locate(server, id, open_suffix), locate_answer(server, id, answer));
}

bool approval_store_answer_own(const char *id, struct approval_answer answer)
{
    return put_answer(server_folder(), id, answer);
}

struct approval_answer approval_store_collect(const char *id, bool last, bool lasts)
{
    const char *const server = server_folder();
    if (last ? move(locate(server, id, open_suffix), NULL)
             : exists(locate(server, id, open_suffix))) {
        return (struct approval_answer){.outcome = APPROVAL_PENDING};
    }
    for (enum approval_outcome outcome = APPROVAL_APPROVED; outcome <= APPROVAL_DENIED; outcome++) {
        for (size_t source = 0; source < COUNT_OF(approval_source_names); source++) {
            struct approval_answer answer = {outcome, (enum approval_source)source};
            char *const path = locate_answer(server, id, answer);
            const bool is_granted = lasts && outcome == APPROVAL_APPROVED;
            if (lasts && outcome == APPROVAL_ALWAYS
                    ? exists(path)
                    : move(path, is_granted ? locate(server, id, granted_suffix) : NULL)) {
                answer.outcome = !lasts && outcome == APPROVAL_ALWAYS ? APPROVAL_APPROVED : outcome;
                return answer;
            }
        }
    }
    return (struct approval_answer){.outcome = APPROVAL_FAILED};
}

void approval_store_confirm(const char *id, enum approval_source source, const char *problem)
{
    const char *const server = server_folder();
    if (problem != NULL && source != APPROVAL_BY_CLIENT) {
        char *const path = locate(server, id, problem_suffix);
        locked_file_publish(path, bytes_of_text(problem));
        free(path);
    }
    move(locate_answer(server, id, (struct approval_answer){APPROVAL_ALWAYS, source}),
         problem != NULL ? locate(server, id, granted_suffix) : NULL);
}

bool approval_store_is_granted(const char *id)
{
    return exists(locate(server_folder(), id, granted_suffix));
}

static json_int_t asked_at(const json_t *question)
{
    return json_integer_value(json_object_get(question, "asked_ms"));
}

static void insert_in_order(json_t *list, json_t *question)
{
    size_t index = json_array_size(list);
    while (index > 0 && asked_at(json_array_get(list, index - 1)) > asked_at(question)) {
        index--;
    }
    json_array_insert(list, index, question);
}

struct listing {
    struct server_visitor visitor;
    const char *suffix;
    json_t *questions;
};

static bool add_questions(struct server_visitor *visitor, const char *server, pid_t pid)
{
    const struct listing *const listing = CONTAINER_OF(visitor, struct listing, visitor);
    char *const folder = text_format("%s/approvals", server);
    struct strings files = {0};
    bool listed = locked_file_list(folder, &files);
    (void)pid;
    for (size_t index = 0; listed && index < files.count; index++) {
        const char *const dot = strchr(files.items[index], '.');
        char *const path = text_format("%s/%s", folder, files.items[index]);
        json_t *question = NULL;
        listed = dot == NULL || strcmp(dot + 1, listing->suffix) != 0 ||
                 server_folder_read(path, &question);
        if (json_is_string(json_object_get(question, "id"))) {
            insert_in_order(listing->questions, question);
        }
        json_decref(question);
        free(path);
    }
    strings_free(&files);
    free(folder);
    return listed;
}

static json_t *list(const char *suffix)
{
    struct listing listing = {{add_questions}, suffix, json_array()};
    if (!server_folders_visit(&listing.visitor)) {
        log_error("%s/servers: cannot read the questions: %s; try again, as the server's user",
                  folders()->state, strerror(errno));
        json_decref(listing.questions);
        return NULL;
    }
    return listing.questions;
}

json_t *approval_store_list(void)
{
    return list(open_suffix);
}

json_t *approval_store_list_granted(void)
{
    return list(granted_suffix);
}

struct search {
    struct server_visitor visitor;
    const char *id;
    const char *suffix;
    char *server;
};

static bool search_server(struct server_visitor *visitor, const char *server, pid_t pid)
{
    struct search *const search = CONTAINER_OF(visitor, struct search, visitor);
    (void)pid;
    if (search->server == NULL && exists(locate(server, search->id, search->suffix))) {
        search->server = memory_copy_text(server);
    }
    return search->server != NULL || errno == ENOENT;
}

/* The folder of the live server that has such a file, which the caller frees. Otherwise it gives
 * NULL and sets errno, to ENOENT if none has. */
static char *find_server(const char *id, const char *suffix)
{
    struct search search = {{search_server}, id, suffix, NULL};
    if (strlen(id) != APPROVAL_ID_LENGTH || id[strspn(id, "0123456789abcdef")] != '\0' ||
        server_folders_visit(&search.visitor)) {
        errno = ENOENT;
    }
    return search.server;
}

bool approval_store_is_open(const char *id)
{
    char *const server = find_server(id, open_suffix);
    const bool open = server != NULL || errno != ENOENT;
    free(server);
    return open;
}

bool approval_store_revoke(const char *id)
{
    char *const server = find_server(id, granted_suffix);
    const bool revoked = server != NULL && move(locate(server, id, granted_suffix), NULL);
    free(server);
    return revoked;
}

static bool takes_always(const char *server, const char *id)
{
    char *const path = locate(server, id, open_suffix);
    json_t *question = NULL;
    server_folder_read(path, &question);
    const bool takes = question == NULL || json_is_true(json_object_get(question, "takes_always"));
    json_decref(question);
    free(path);
    return takes;
}

/* So that what the user does next already finds the answer in force. */
static char *await_server(const char *server, const char *id, struct approval_answer answer)
{
    const bool saves = answer.outcome == APPROVAL_ALWAYS;
    const uint64_t deadline_ms = io_now_ms() + (saves ? SAVING_MS : COLLECTION_MS);
    while (exists(locate_answer(server, id, answer)) && io_now_ms() < deadline_ms) {
        poll(NULL, 0, LOOK_MS);
    }
    char *const path = locate(server, id, problem_suffix);
    struct buffer cause = {0};
    locked_file_read(path, &cause);
    move(path, NULL);
    if (saves && io_now_ms() >= deadline_ms) {
        buffer_append_text(&cause, "its server has not saved it yet; check with `sonbal status`");
    }
    char *const problem =
        cause.length > 0
            ? text_format("%s is approved only until its server ends: %s", id, cause.data)
            : NULL;
    buffer_free(&cause);
    return problem;
}

char *approval_store_answer(const char *id, struct approval_answer answer)
{
    char *const server = find_server(id, open_suffix);
    char *problem = NULL;
    if (server != NULL && answer.outcome == APPROVAL_ALWAYS && !takes_always(server, id)) {
        problem = text_format("%s can be approved only for this one time, and still waits; answer "
                              "without --always",
                              id);
    } else if (server != NULL && put_answer(server, id, answer)) {
        problem = await_server(server, id, answer);
    } else if (errno == ENOENT) {
        problem =
            text_format("%s is not waiting for an answer; `sonbal approvals` lists what is", id);
    } else {
        problem = text_format("cannot answer %s: %s; try again, as the server's user", id,
                              strerror(errno));
    }
    free(server);
    return problem;
}
