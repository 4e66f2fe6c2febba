#include "helpers/history/undo.h"

#include "helpers/history/checkpoint.h"
#include "helpers/history/plan.h"
#include "helpers/history/restore.h"
#include "helpers/history/retention.h"
#include "helpers/history/running.h"
#include "helpers/history/store.h"
#include "host/base/json/value.h"
#include "host/layers/history/project.h"
#include "runtime/base/io.h"

#include <stdlib.h>

json_t *undo_unfinished(void)
{
    sqlite3_stmt *const row =
        store_query("SELECT value FROM meta WHERE key = 'unfinished_undo'", "");
    json_t *const request = store_next(row) ? json_loads(store_text(row, 0), 0, NULL) : NULL;
    sqlite3_reset(row);
    if (project_number(request, "latest") != steps_latest_by_client()) {
        json_decref(request);
        return NULL;
    }
    return request;
}

static void remember_unfinished(const struct selection *selection)
{
    char *const request = value_dump(
        json_pack("{s:I,s:I,s:I,s:o}", "step", (json_int_t)selection->first.number, "until",
                  (json_int_t)selection->last, "latest", (json_int_t)steps_latest_by_client(),
                  "paths", project_encode_all(&selection->paths)));
    STORE_RUN("REPLACE INTO meta VALUES('unfinished_undo', ?)", "t", request);
    free(request);
}

static void record(int root, struct step *step, int64_t oldest_session)
{
    struct scan scan = {.root = root, .step = step};
    struct buffer path = {0};
    store_begin();
    const int64_t session = store_meta("session");
    retention_begin(oldest_session < session ? oldest_session : session);
    /* A scan can commit, which ends every running statement. */
    sqlite3_stmt *row = NULL;
    while (
        store_next(row = store_query("SELECT path FROM plan WHERE path > ? ORDER BY path LIMIT 1",
                                     "p", buffer_text(&path)))) {
        buffer_cut(&path, 0);
        buffer_append_text(&path, store_text(row, 0));
        scan_path(&scan, path.data, 0);
    }
    STORE_RUN("DELETE FROM meta WHERE key = 'unfinished_undo'", "");
    retention_finish();
    store_commit();
    scan_free(&scan);
    buffer_free(&path);
}

/* Nothing is overwritten before the disk holds what was there. */
static void carry_out(const struct plan *plan, int64_t oldest_session, json_t *report)
{
    int root = checkpoint_open_root();
    store_begin();
    restore_set_aside(root, json_object_get(report, "set_aside"));
    if (!plan->for_client) {
        remember_unfinished(plan->selection);
    }
    if (store_commit() && store_sync()) {
        struct step step = {
            .owner = plan->for_client ? OWNER_CLIENT : OWNER_USER,
            .details =
                json_pack("{s:s,s:O}", "source", "undo", "undid", json_object_get(report, "undid")),
        };
        json_array_append(running_own(), step.details);
        running_publish();
        restore_apply(root, json_object_get(report, "failed"));
        record(root, &step, oldest_session);
        if (store_problem() == NULL) {
            json_array_clear(running_own());
            running_publish();
        }
        if (step.number != 0) {
            json_object_set_new(report, "step", json_integer(step.number));
        }
        json_decref(step.details);
    }
    io_close(&root);
}

json_t *undo_run(const struct selection *selection, struct undo_options options)
{
    struct plan plan = {
        .selection = selection, .force = options.force, .for_client = options.for_client};
    struct running running = running_survey();
    store_begin();
    plan_make(&plan);
    const json_int_t first = selection->first.number;
    json_t *const report = json_pack(
        "{s:s,s:b,s:{s:I,s:I},s:b,s:O,s:O,s:O,s:O,s:O,s:[],s:[]}", "status", "ok", "dry_run",
        options.dry_run, "undid", "first", first, "last", (json_int_t)selection->last,
        "may_be_users",
        STORE_NUMBER("SELECT 1 FROM steps WHERE step BETWEEN ? AND ? AND owner != ? AND details"
                     " NOT LIKE '{\"source\":\"undo\"%'",
                     "iii", (int64_t)first, selection->last, (int64_t)OWNER_CLIENT) != 0,
        "restored", plan.restored, "removed", plan.removed, "conflicts", plan.conflicts, "settings",
        plan.settings, "skipped", plan.skipped, "set_aside", "failed");
    const char *status = "ok";
    if (!store_commit()) {
        status = "failed";
    } else if (json_array_size(plan.conflicts) > 0 && !options.force) {
        status = "conflict";
    } else if (plan.replaces_settings && json_array_size(running.work) > 0) {
        /* Replacing a file takes the sandbox's protection off it for commands that are running. */
        status = "busy";
    } else if (!options.dry_run &&
               json_array_size(plan.restored) + json_array_size(plan.removed) > 0) {
        carry_out(&plan, running.oldest_session, report);
        status = store_problem() != NULL || json_array_size(json_object_get(report, "failed")) > 0
                     ? "failed"
                     : "ok";
    }
    json_object_set_new(report, "status", json_string(status));
    running_free(&running, false);
    plan_free(&plan);
    return report;
}
