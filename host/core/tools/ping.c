#include "host/core/tools/core_tools.h"

#include "host/base/config/folders.h"
#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "host/base/text/quote.h"
#include "host/core/work/job_list.h"
#include "host/core/work/layer.h"

#include <stdlib.h>

static void describe_roots(struct result *result)
{
    const struct strings *const allowed = &settings()->allowed_roots;
    const struct workspace *const locked = workspace_locked();
    if (locked != NULL || settings()->any_root) {
        const char *const root = locked != NULL ? locked->root.path : folders()->working;
        result_set(result, "roots", json_pack("[o]", value_of_text(root)));
        result_note(result,
                    locked != NULL ? "root: %s (the only one)"
                                   : "roots: any; the server started in %s",
                    root);
        return;
    }
    result_set(result, "roots", value_of_texts(allowed));
    result_say(result, "allowed roots, with what is under them:%s",
               allowed->count > 0 ? "" : " none");
    for (size_t index = 0; index < allowed->count; index++) {
        result_say(result, "  %s", allowed->items[index]);
    }
}

static void say_job(const json_t *job, struct result *result)
{
    const char *const ended = value_member(job, "ended", NULL);
    char *const state =
        ended != NULL ? job_list_word_ending(job, ended)
        : value_member_is(job, "status", "running")
            ? text_format("running")
            : text_format("and its outcome is unknown, since its server was killed");
    struct buffer line = {0};
    buffer_printf(&line, "%s ", value_member(job, "job_id", ""));
    if (json_object_get(job, "label") != NULL) {
        quote_word(&line, value_member(job, "label", ""));
        buffer_append_text(&line, " ");
    }
    value_append(&line, json_object_get(job, "argv"));
    result_say(result, "  %s%s in %s: started at %s, %s", line.data,
               json_object_get(job, "truncated") != NULL ? " (cut short)" : "",
               value_member(job, "root", "?"), value_member(job, "started", "an earlier time"),
               state);
    buffer_free(&line);
    free(state);
}

static void say_jobs(const char *heading, const json_t *jobs, struct result *result)
{
    if (json_array_size(jobs) > 0) {
        result_say(result, "%s", heading);
    }
    for (size_t index = 0; index < json_array_size(jobs); index++) {
        say_job(json_array_get(jobs, index), result);
    }
}

static void describe_jobs(struct result *result, size_t argv_bytes)
{
    json_t *const jobs = job_list(argv_bytes);
    json_t *const earlier = job_list_earlier(argv_bytes);
    say_jobs("jobs, which poll_process can follow without a token:", jobs, result);
    say_jobs("jobs from before this server started, whose output is gone:", earlier, result);
    json_array_extend(jobs, earlier);
    json_decref(earlier);
    result_set(result, "jobs", jobs);
}

struct overview {
    struct budget_draft draft;
    struct result server;
};

/* With many jobs, each shows less of its command, so that all of them are listed. */
static struct result build(const struct budget_draft *draft, size_t argv_bytes)
{
    const struct result *const server = &CONTAINER_OF(draft, const struct overview, draft)->server;
    struct result result = {.fields = json_copy(server->fields)};
    buffer_append(&result.text, server->text.data, server->text.length);
    describe_jobs(&result, argv_bytes);
    return result;
}

static void handle(struct call *call)
{
    const unsigned used = work_slots_used();
    const unsigned total = settings()->max_work_slots;
    struct result result = result_make("ok");
    result_set_text(&result, "version", SONBAL_VERSION);
    result_set(&result, "slots", json_pack("{s:i,s:i}", "used", (int)used, "total", (int)total));
    result_set_text(&result, "sandbox", "off");
    result_say(&result, "ok: sonbal %s, %u of %u work slots in use", SONBAL_VERSION, used, total);
    describe_roots(&result);
    for (const struct layer *const *layer = layers_in_use(); *layer != NULL; layer++) {
        if ((*layer)->describe_server != NULL) {
            (*layer)->describe_server(&result);
        }
    }
    result_say(&result, "sandbox: %s", value_member(result.fields, "sandbox", NULL));
    const struct overview overview = {{build}, result};
    call_finish(call, budget_fit(call_budget(call), JOB_LIST_ARGV_BYTES, &overview.draft));
    result_free(&result);
}

static const struct field fields[] = {
    {"version", .type = FIELD_TEXT},
    {"slots", .type = FIELD_OBJECT},
    {"sandbox", .type = FIELD_TEXT},
    {"roots", .type = FIELD_TEXT, .is_list = true},
    {"jobs", .type = FIELD_OBJECT, .is_list = true},
    {0},
};

const struct tool tool_ping = {
    .name = "ping",
    .title = "Check the server",
    .description = "Shows the version, free work slots, sandbox state, the folders that you "
                   "can work in, and running and recently ended jobs. Call it first if you do not "
                   "know which root to use, or to find an earlier chat's job.",
    .effect = TOOL_READS,
    .parameters = (const struct parameter *const[]){NULL},
    .fields = fields,
    .handle = handle,
};
