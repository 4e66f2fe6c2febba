#include "helpers/history/steps.h"

#include "helpers/history/store.h"
#include "host/base/json/value.h"
#include "host/base/text/timestamp.h"

#include <stdlib.h>

#define CHANGE_NAMES                                                                               \
    "path, old_mode, old_omission, old_size, old_hash, new_mode, new_omission, new_size, new_hash"

#define ELSE_TAKE_NEW_STATE                                                                        \
    " ON CONFLICT DO UPDATE SET new_mode = excluded.new_mode, new_size = excluded.new_size,"       \
    " new_omission = excluded.new_omission, new_hash = excluded.new_hash"

const char *const owner_names[] = {"user", "client", "unknown"};

const char *const omission_names[OMISSION_COUNT] = {
    "kept", "too_large", "no_room", "unreadable", "special", "rebuildable", "excluded", "hidden",
};

const char *const omission_phrases[OMISSION_COUNT] = {
    "no longer in the history",
    "over history.max_file_bytes",
    "no room within history.max_bytes, or on its disk",
    "unreadable",
    "a socket or a device",
    "a tool can make it again",
    "in history.exclude",
    "hidden by the sandbox",
};

void steps_add_change(struct step *step, const struct change *change)
{
    if (step->number == 0) {
        char *const details = value_dump(json_incref(step->details));
        STORE_RUN("INSERT INTO steps(time, session, owner, details) VALUES(?, ?, ?, ?)", "iiit",
                  timestamp_now(), store_meta("session"), (int64_t)step->owner, details);
        step->number = STORE_NUMBER("SELECT max(step) FROM steps", "");
        free(details);
    }
    STORE_RUN("INSERT INTO changes VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)" ELSE_TAKE_NEW_STATE,
              "ipss", step->number, change->path, &change->before, &change->after);
}

bool steps_find_from(int64_t number, struct step *step)
{
    sqlite3_stmt *const row =
        store_query("SELECT step, coalesce(last_step, step), time, owner, details FROM steps"
                    " WHERE step >= coalesce((SELECT max(step) FROM steps WHERE step <= ?1), 0)"
                    " AND coalesce(last_step, step) >= ?1 ORDER BY step LIMIT 1",
                    "i", number);
    const bool found = store_next(row);
    if (found) {
        const int owner = sqlite3_column_int(row, 3);
        json_t *const details = json_loads(store_text(row, 4), 0, NULL);
        *step = (struct step){
            .number = sqlite3_column_int64(row, 0),
            .last = sqlite3_column_int64(row, 1),
            .time = sqlite3_column_int64(row, 2),
            .owner =
                owner == OWNER_USER || owner == OWNER_CLIENT ? (enum owner)owner : OWNER_UNKNOWN,
            .details = details != NULL ? details : json_object(),
        };
    }
    sqlite3_reset(row);
    return found;
}

int64_t steps_latest_by_client(void)
{
    return STORE_NUMBER("SELECT step FROM steps WHERE owner != ?1 AND EXISTS (SELECT 1 FROM changes"
                        " WHERE changes.step = steps.step AND (old_omission < ?2 AND new_omission <"
                        " ?2 OR old_mode != 0 AND new_mode = 0)) ORDER BY step DESC LIMIT 1",
                        "ii", (int64_t)OWNER_USER, (int64_t)OMISSION_REBUILDABLE);
}

sqlite3_stmt *steps_changes(int64_t step)
{
    return store_query("SELECT " CHANGE_NAMES " FROM changes WHERE step = ? ORDER BY path", "i",
                       step);
}

sqlite3_stmt *steps_net_changes(int64_t first, int64_t last)
{
    STORE_RUN("DELETE FROM net", "");
    STORE_RUN("INSERT INTO net SELECT " CHANGE_NAMES " FROM changes WHERE step BETWEEN ? AND ?"
              " ORDER BY step, path" ELSE_TAKE_NEW_STATE,
              "ii", first, last);
    STORE_RUN("DELETE FROM net WHERE old_mode = new_mode AND old_hash = new_hash AND"
              " old_omission < ?",
              "i", (int64_t)OMISSION_REBUILDABLE);
    return store_query("SELECT * FROM net ORDER BY path", "");
}

/* The merged step is described as the first that a client caused, if there is one. */
void steps_merge(int64_t first, int64_t last)
{
    steps_net_changes(first, last);
    STORE_RUN("DELETE FROM changes WHERE step BETWEEN ? AND ?", "ii", first, last);
    STORE_RUN("INSERT INTO changes SELECT ?, * FROM net", "i", first);
    STORE_RUN("WITH run AS (SELECT * FROM steps WHERE step BETWEEN ?1 AND ?2) UPDATE steps SET"
              " last_step = (SELECT max(coalesce(last_step, step)) FROM run),"
              " time = (SELECT max(time) FROM run),"
              " owner = (SELECT iif(min(owner) = max(owner), min(owner), ?3) FROM run),"
              " details = (SELECT details FROM run ORDER BY owner = ?4, step LIMIT 1),"
              " lines_added = NULL, lines_removed = NULL WHERE step = ?1",
              "iiii", first, last, (int64_t)OWNER_UNKNOWN, (int64_t)OWNER_USER);
    STORE_RUN("DELETE FROM steps WHERE step > ? AND step <= ?", "ii", first, last);
}
