#include "host/layers/approvals/approval_store.h"

#include "host/base/config/folders.h"
#include "host/base/config/server_folder.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *locate(const char *server, const char *id, const char *suffix)
{
    return text_format("%s/approvals/%s%s", server, id, suffix);
}

bool approval_store_put(const char *id, struct bytes question)
{
    char *const folder = text_format("%s/approvals", server_folder());
    char *const path = locate(server_folder(), id, ".json");
    const bool stored = server_folder_open() && io_make_folders(folder, 0700) &&
                        locked_file_publish(path, question);
    free(path);
    free(folder);
    return stored;
}

enum approval_outcome approval_store_collect(const char *id, bool last)
{
    char *const open = locate(server_folder(), id, ".json");
    char *const approved = locate(server_folder(), id, ".approved");
    char *const denied = locate(server_folder(), id, ".denied");
    enum approval_outcome outcome = APPROVAL_PENDING;
    if ((last ? unlink(open) : access(open, F_OK)) != 0) {
        outcome = unlink(approved) == 0 ? APPROVAL_APPROVED : APPROVAL_DENIED;
        unlink(denied);
    }
    free(open);
    free(approved);
    free(denied);
    return outcome;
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
    json_t *questions;
};

static bool add_questions(struct server_visitor *visitor, const char *server, pid_t pid)
{
    char *const folder = text_format("%s/approvals", server);
    struct strings files = {0};
    bool listed = locked_file_list(folder, &files);
    (void)pid;
    for (size_t index = 0; listed && index < files.count; index++) {
        const char *const name = files.items[index];
        char *const path = locate(server, name, "");
        json_t *question = NULL;
        listed =
            strcmp(name + strcspn(name, "."), ".json") != 0 || server_folder_read(path, &question);
        if (json_is_string(json_object_get(question, "id"))) {
            insert_in_order(CONTAINER_OF(visitor, struct listing, visitor)->questions, question);
        }
        json_decref(question);
        free(path);
    }
    strings_free(&files);
    free(folder);
    return listed;
}

json_t *approval_store_list(void)
{
    struct listing listing = {{add_questions}, json_array()};
    if (!server_folders_visit(&listing.visitor)) {
        log_error("%s/servers: cannot read the questions: %s; try again, as the server's user",
                  folders()->state, strerror(errno));
        json_decref(listing.questions);
        return NULL;
    }
    return listing.questions;
}

struct search {
    struct server_visitor visitor;
    const char *id;
    const char *answer; /* The suffix to give the question's file, or NULL to leave it open. */
    bool found;
};

static bool search_server(struct server_visitor *visitor, const char *server, pid_t pid)
{
    struct search *const search = CONTAINER_OF(visitor, struct search, visitor);
    char *const open = locate(server, search->id, ".json");
    char *const answered =
        search->answer != NULL ? locate(server, search->id, search->answer) : NULL;
    (void)pid;
    search->found =
        search->found || (answered != NULL ? rename(open, answered) : access(open, F_OK)) == 0;
    const bool searched = search->found || errno == ENOENT;
    free(open);
    free(answered);
    return searched;
}

/* Returns false and sets errno, to ENOENT if the question is not open. */
static bool find_question(const char *id, const char *answer)
{
    struct search search = {{search_server}, id, answer, false};
    if (strlen(id) != APPROVAL_ID_LENGTH || id[strspn(id, "0123456789abcdef")] != '\0' ||
        server_folders_visit(&search.visitor)) {
        errno = ENOENT;
    }
    return search.found;
}

bool approval_store_is_open(const char *id)
{
    return find_question(id, NULL) || errno != ENOENT;
}

bool approval_store_answer(const char *id, bool approve)
{
    return find_question(id, approve ? ".approved" : ".denied");
}
