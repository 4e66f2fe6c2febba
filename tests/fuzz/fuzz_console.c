/* What a page sends to the console, and what that passes on to a server's control socket. The input
 * is a request on a line, in which a job_id of "" stands for a running job, and then that job's
 * output and the event log. Each request gets a reply that can be sent. Only one that says so stops
 * the job or answers the question, and no text of a page's becomes an option. */
#include "tests/fuzz/fuzz.h"

#include "helpers/console/commands.h"
#include "helpers/console/requests.h"
#include "host/base/json/value.h"
#include "host/layers/approvals/approval_store.h"
#include "host/layers/control/control.h"
#include "host/layers/events/journal.h"
#include "tests/unit/core_rig.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#define QUESTION "0123abcd"

static json_t *job_id;

uint64_t fake_io_now_ms(void);
int fake_poll(struct pollfd *descriptors, nfds_t count, int timeout_ms);
int fake_control_connect(const char *state, const char *name);
json_t *fake_control_ask(int connection, const json_t *request);
bool fake_control_query_all(const char *state, json_t *servers);

/* Every wait for news is over at its first look. */
uint64_t fake_io_now_ms(void)
{
    static uint64_t now_ms;
    return now_ms += 30 * 1000;
}

int fake_poll(struct pollfd *descriptors, nfds_t count, int timeout_ms)
{
    (void)descriptors;
    (void)timeout_ms;
    REQUIRE(count == 0);
    return 0;
}

int fake_control_connect(const char *state, const char *name)
{
    (void)state;
    (void)name;
    return open("/dev/null", O_RDONLY | O_CLOEXEC);
}

json_t *fake_control_ask(int connection, const json_t *request)
{
    (void)connection;
    return control_answer(request);
}

bool fake_control_query_all(const char *state, json_t *servers)
{
    json_t *const request = json_pack("{s:s}", "request", "status");
    json_array_append_new(servers, control_answer(request));
    json_decref(request);
    return state != NULL;
}

struct task_usage execution_usage(const struct execution *execution)
{
    (void)execution;
    return (struct task_usage){0};
}

json_t *commands_run(const char *const *words)
{
    while (strcmp(*words, "--cwd") != 0) {
        words++;
    }
    REQUIRE(words[1][0] == '/' && (words[2] == NULL || (words[2][0] != '-' && words[3] == NULL)));
    return json_object();
}

static void on_started(struct call *call, const struct result *result)
{
    (void)call;
    job_id = json_incref(json_object_get(result->fields, "job_id"));
}

static struct execution *start_job(struct bytes output)
{
    static struct call call;
    call = (struct call){.tool = tools_find("start_process"),
                         .arguments = json_pack("{s:[s]}", "argv", "make"),
                         .on_finished = on_started};
    call_start(&call);
    json_decref(call.arguments);
    struct execution *const execution = TAILQ_FIRST(&core_rig.executions);
    execution->observer->on_started(execution->observer);
    execution->observer->on_output(execution->observer, STREAM_OUTPUT, output);
    return execution;
}

static void check_reply(json_t *reply)
{
    char *const text = json_dumps(reply, 0);
    REQUIRE(text != NULL && json_is_object(reply));
    free(text);
    json_decref(reply);
}

void fuzz_prepare(void)
{
    core_rig_open();
    core_rig_lock();
}

void fuzz_one(struct bytes input)
{
    const struct bytes line = fuzz_line(&input);
    json_t *const request = json_loadb(line.data, line.length, 0, NULL);
    char *const log = journal_path(0);
    struct execution *const execution = start_job(input);
    fuzz_save(log, input);
    REQUIRE(job_id != NULL &&
            approval_store_put(QUESTION, bytes_of_text("{\"id\":\"" QUESTION "\"}")));
    if (value_member_is(request, "job_id", "")) {
        json_object_set(request, "job_id", job_id);
    }
    check_reply(requests_answer(request));
    check_reply(control_answer(request));
    REQUIRE(!execution->cancelled || value_member_is(request, "request", "stop"));
    const bool names_it = value_member_is(request, "request", "answer") &&
                          value_member_is(request, "question", QUESTION);
    REQUIRE(approval_store_collect(QUESTION, true, false).outcome ==
            (names_it && value_member_is(request, "answer", "approve") ? APPROVAL_APPROVED
             : names_it && value_member_is(request, "answer", "deny")  ? APPROVAL_DENIED
                                                                       : APPROVAL_PENDING));
    core_rig_end(execution, &(struct ending){.kind = ENDING_EXITED});
    core_rig_finish_all(input, NULL);
    json_decref(job_id);
    json_decref(request);
    job_id = NULL;
    free(log);
}
