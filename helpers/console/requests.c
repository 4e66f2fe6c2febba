#include "helpers/console/requests.h"

#include "helpers/console/commands.h"
#include "helpers/console/event_feed.h"
#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/layers/approvals/approval_store.h"
#include "host/layers/control/control.h"
#include "runtime/base/io.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

/* A page asks again as soon as it has a reply, and a reply waits for news. So a page that is slow
 * asks less, and one in a hidden tab, whose timers a browser holds back, still hears at once. */
enum { NEWS_WAIT_MS = 10 * 1000, LOOK_MS = 300, OUTPUT_WAIT_MS = 2000 };

static json_t *fail(const char *reason)
{
    return json_pack("{s:s}", "error", reason);
}

static json_t *look_at_servers(void)
{
    json_t *const servers = json_array();
    const bool listed = control_query_all(folders()->state, servers);
    json_t *const overview =
        json_pack("{s:o,s:o*}", "servers", servers, "problem",
                  listed ? NULL : json_sprintf("cannot list the servers: %s", strerror(errno)));
    json_t *const questions = approval_store_list();
    json_object_set_new(overview, "questions", questions != NULL ? questions : json_array());
    char *const text = value_dump(json_incref(overview));
    json_object_set_new(overview, "seen",
                        json_sprintf("%016" PRIx64, text_hash(TEXT_HASH_START, text)));
    free(text);
    return overview;
}

static json_t *answer_overview(const json_t *request)
{
    const char *const seen = value_member(request, "seen", NULL);
    const uint64_t deadline = io_now_ms() + NEWS_WAIT_MS;
    json_t *overview = NULL;
    do {
        json_decref(overview);
        poll(NULL, 0, seen != NULL ? LOOK_MS : 0);
        overview = look_at_servers();
    } while (seen != NULL && value_member_is(overview, "seen", seen) && io_now_ms() < deadline);
    return overview;
}

static json_t *answer_events(const json_t *request)
{
    const char *const given = value_member(request, "cursor", NULL);
    const uint64_t deadline = io_now_ms() + NEWS_WAIT_MS;
    struct event_cursor cursor = event_cursor_parse(given);
    struct buffer lines = {0};
    do {
        poll(NULL, 0, given != NULL ? LOOK_MS : 0);
        event_feed_read(&cursor, &lines);
    } while (given != NULL && lines.length == 0 && io_now_ms() < deadline);
    json_t *const reply = json_pack("{s:o,s:o}", "cursor", event_cursor_describe(cursor), "lines",
                                    value_of_text(buffer_text(&lines)));
    buffer_free(&lines);
    return reply;
}

/* The server answers a connection's requests some milliseconds apart, which paces this loop. */
static json_t *ask_server(const json_t *request)
{
    int connection = control_connect(folders()->state, value_member(request, "server", ""));
    const uint64_t deadline = io_now_ms() + OUTPUT_WAIT_MS;
    json_t *reply = NULL;
    do {
        json_decref(reply);
        reply = connection >= 0 ? control_ask(connection, request) : NULL;
    } while (json_is_true(json_object_get(reply, "unchanged")) && io_now_ms() < deadline);
    io_close(&connection);
    return reply != NULL ? reply : fail("the server has stopped, or does not answer");
}

static json_t *answer_question(const json_t *request)
{
    static const struct {
        const char *name;
        enum approval_outcome outcome;
    } answers[] = {
        {"approve", APPROVAL_APPROVED}, {"always", APPROVAL_ALWAYS}, {"deny", APPROVAL_DENIED}};
    for (size_t index = 0; index < COUNT_OF(answers); index++) {
        if (value_member_is(request, "answer", answers[index].name)) {
            char *const problem = approval_store_answer(
                value_member(request, "question", ""),
                (struct approval_answer){answers[index].outcome, APPROVAL_BY_CONSOLE});
            json_t *const reply = json_pack("{s:o*}", "error", value_of_text(problem));
            free(problem);
            return reply;
        }
    }
    return fail("an answer is approve, always or deny");
}

/* Each of these runs a command of the command line in one project, so it has the same checks. */
static const struct {
    const char *request;
    const char *words[4];
    bool takes_step;
} project_commands[] = {
    {"status", {"status", "--json"}, false},
    {"history", {"history", "--json"}, false},
    {"diff", {"diff"}, true},
    {"preview_undo", {"undo", "--dry-run", "--json"}, true},
    {"undo", {"undo"}, true},
};

static json_t *run_in_project(const json_t *request, size_t index)
{
    const char *const root = value_member(request, "root", "");
    const json_int_t step = json_integer_value(json_object_get(request, "step"));
    if (root[0] != '/' || (step > 0) != project_commands[index].takes_step) {
        return fail("give a project's absolute path, and a step's number where one is needed");
    }
    char *const number = text_format("%" JSON_INTEGER_FORMAT, step);
    struct strings words = {0};
    strings_add_all(&words, project_commands[index].words);
    strings_add_all(&words, (const char *[]){"--cwd", root, step > 0 ? number : NULL, NULL});
    json_t *const reply = commands_run((const char *const *)words.items);
    strings_free(&words);
    free(number);
    return reply;
}

json_t *requests_answer(const json_t *request)
{
    static const struct {
        const char *name;
        json_t *(*answer)(const json_t *request);
    } requests[] = {
        {"overview", answer_overview}, {"events", answer_events},   {"output", ask_server},
        {"stop", ask_server},          {"answer", answer_question},
    };
    for (size_t index = 0; index < COUNT_OF(requests); index++) {
        if (value_member_is(request, "request", requests[index].name)) {
            return requests[index].answer(request);
        }
    }
    for (size_t index = 0; index < COUNT_OF(project_commands); index++) {
        if (value_member_is(request, "request", project_commands[index].request)) {
            return run_in_project(request, index);
        }
    }
    return fail("this is no known request; reload the page");
}
