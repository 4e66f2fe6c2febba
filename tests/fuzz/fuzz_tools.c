/* Tools' arguments, and what comes back from a sandbox. The input is a tool's name, a line of
 * arguments, a line with a keeper's ending, and then the output of the command or file helper. A
 * job_id of "" stands for the latest job. Each call gets exactly one result that can be sent. */
#include "tests/fuzz/fuzz.h"

#include "host/base/json/value.h"
#include "runtime/base/text.h"
#include "runtime/task/wire.h"
#include "tests/unit/core_rig.h"

#include <stdlib.h>
#include <string.h>

static unsigned answers;
static json_t *latest_job;

static void on_finished(struct call *call, const struct result *result)
{
    (void)call;
    char *const fields = json_dumps(result->fields, 0);
    REQUIRE(fields != NULL && json_is_string(json_object_get(result->fields, "status")));
    REQUIRE(!result->is_error || json_is_string(json_object_get(result->fields, "message")));
    REQUIRE(result->text.length > 0 && text_is_valid(buffer_bytes(&result->text)));
    free(fields);
    json_t *const job = json_object_get(result->fields, "job_id");
    if (job != NULL) {
        json_decref(latest_job);
        latest_job = json_incref(job);
    }
    answers++;
}

static void try_call(const struct tool *tool, json_t *arguments, struct bytes output,
                     const struct ending *ending)
{
    struct call call = {.tool = tool, .arguments = arguments, .on_finished = on_finished};
    answers = 0;
    call_start(&call);
    core_rig_finish_all(output, ending);
    REQUIRE(answers == 1 && work_slots_used() == 0);
}

static struct ending read_ending(struct bytes line)
{
    struct report report = {.kind = REPORT_ENDED};
    report.ending.kind = (enum ending_kind)(fuzz_byte(&line) % 16);
    report.ending.stage = (enum launch_stage)(fuzz_byte(&line) % 16);
    const struct bytes rest =
        fuzz_take(&line, sizeof report.ending - offsetof(struct ending, code));
    memcpy((char *)&report.ending + offsetof(struct ending, code), rest.data, rest.length);
    return wire_report_is_valid(&report) ? report.ending : (struct ending){0};
}

void fuzz_prepare(void)
{
    core_rig_open();
    core_rig_lock();
}

void fuzz_one(struct bytes input)
{
    char *const name = fuzz_text(&input);
    const struct tool *const tool = tools_find(name);
    const struct bytes line = fuzz_line(&input);
    const struct ending ending = read_ending(fuzz_line(&input));
    json_t *const arguments = json_loadb(line.data, line.length, JSON_ALLOW_NUL, NULL);
    const char *const job = value_text(json_object_get(arguments, "job_id"));
    if (job != NULL && job[0] == '\0') {
        json_t *const start = json_pack("{s:[s]}", "argv", "make");
        try_call(tools_find("start_process"), start, input, &ending);
        json_decref(start);
        json_object_set(arguments, "job_id", latest_job);
    }
    if (tool != NULL && json_is_object(arguments)) {
        try_call(tool, arguments, input, &ending);
    }
    json_decref(arguments);
    free(name);
}
