#include "helpers/history/retention.h"

#include "helpers/history/steps.h"
#include "helpers/history/store.h"

#include <stdlib.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

enum {
    STEPS_MAX = 1000,
    STEPS_SPARED = 8, /* The latest steps are the last to be merged. */
    ROW_BYTES = 256,  /* Roughly what the database adds to anything that it stores. */
    PACK_SECONDS = 30 * 24 * 60 * 60,
    COLLECTION_BYTES = 64 * 1024 * 1024,
    LARGE_RESERVE_BYTES = 256 * 1024 * 1024,
    SMALL_RESERVE_BYTES = 16 * 1024 * 1024,
};

/* The most bytes of packs that commands made and that have left the tree again. */
#define CLIENT_PACK_BYTES_MAX (INT64_C(8) << 30)

static struct {
    int64_t oldest_session;
    int64_t latest_step;
    uint64_t used;  /* An estimate, which is measured again when it nears a limit. */
    bool exhausted; /* Nothing more can be freed in this checkpoint. */
    bool reviews_links;
    uint64_t disk_bytes;
    uint64_t free_disk_bytes; /* An estimate too. */
} retention;

char *retention_linked_name(const struct hash *hash)
{
    struct buffer name = {0};
    buffer_append_text(&name, "linked/");
    for (size_t index = 0; index < HASH_BYTES; index++) {
        buffer_printf(&name, "%02x", hash->bytes[index]);
    }
    return buffer_finish(&name);
}

void retention_note_link(void)
{
    retention.reviews_links = true;
}

void retention_remove_chunks(int64_t content_id)
{
    STORE_RUN("DELETE FROM chunks WHERE id >= ? AND id < ?", "ii", content_id * CHUNKS_MAX,
              (content_id + 1) * CHUNKS_MAX);
}

/* `rows` gives each content's id and hash, and whether it is linked. */
static void remove_contents(sqlite3_stmt *rows)
{
    while (store_next(rows)) {
        const int64_t id = sqlite3_column_int64(rows, 0);
        if (sqlite3_column_int(rows, 2) != 0) {
            const struct hash hash = store_hash(rows, 1);
            char *const name = retention_linked_name(&hash);
            unlinkat(store_folder(), name, 0);
            free(name);
        }
        retention_remove_chunks(id);
        STORE_RUN("DELETE FROM contents WHERE id = ?", "i", id);
    }
}

static void collect_contents(void)
{
    remove_contents(store_query("SELECT id, hash, checksum NOT NULL FROM contents WHERE hash NOT IN"
                                " (SELECT hash FROM files UNION ALL SELECT old_hash FROM changes"
                                " UNION ALL SELECT new_hash FROM changes)",
                                ""));
    retention.used = store_used_bytes();
    store_set_meta("collected_bytes", (int64_t)retention.used);
}

/* Linked contents lie outside the bound, so those that have left the tree expire instead. */
static void review_links(void)
{
    const int64_t now = (int64_t)time(NULL);
    STORE_RUN("UPDATE contents SET expires = CASE WHEN hash IN"
              " (SELECT hash FROM files WHERE omission = 0) THEN NULL ELSE coalesce(expires, ?) END"
              " WHERE checksum NOT NULL",
              "i", now + PACK_SECONDS);
    remove_contents(store_query("SELECT id, hash, 1 FROM (SELECT id, hash, expires, by_client,"
                                " sum(bytes * by_client) OVER (ORDER BY id DESC) - bytes AS later"
                                " FROM contents WHERE expires NOT NULL)"
                                " WHERE expires < ? OR (by_client AND later > ?)",
                                "ii", now, CLIENT_PACK_BYTES_MAX));
}

/* The first step from `first` on that has a path which changes again by `last`, or 0. Merging the
 * steps before that one would free no content. */
static int64_t first_superseded(int64_t first, int64_t last)
{
    return STORE_NUMBER("SELECT min(earliest) FROM (SELECT min(step) AS earliest FROM changes"
                        " WHERE step BETWEEN ? AND ? GROUP BY path HAVING count(*) > 1)",
                        "ii", first, last);
}

enum merge_goal { TO_FREE_CONTENTS, TO_LESSEN_STEPS };

/* Merges each run of steps up to `limit` that share a session and, unless `mixes`, an owner. */
static void merge_runs(int64_t limit, bool mixes, enum merge_goal goal)
{
    int64_t last = 0;
    while (true) {
        int64_t first = STORE_NUMBER("SELECT min(step) FROM steps WHERE step > ? AND step <= ?",
                                     "ii", last, limit);
        if (first == 0) {
            return;
        }
        last = STORE_NUMBER(
            "SELECT max(step) FROM steps WHERE step <= ?2 AND step < coalesce((SELECT later.step"
            " FROM steps AS later, steps AS first WHERE first.step = ?1 AND later.step > ?1 AND"
            " (later.session != first.session OR (NOT ?3 AND later.owner != first.owner))"
            " ORDER BY later.step LIMIT 1), ?2 + 1)",
            "iii", first, limit, (int64_t)mixes);
        if (goal == TO_FREE_CONTENTS && first < last) {
            first = first_superseded(first, last);
        }
        if (first != 0 && first < last) {
            steps_merge(first, last);
        }
    }
}

static int64_t count_steps(void)
{
    return STORE_NUMBER("SELECT count(*) FROM steps", "");
}

/* The step that has `count` others after it, not counting the one that is being recorded; or 0. */
static int64_t step_before_latest(int64_t count)
{
    return STORE_NUMBER(
        "SELECT step FROM steps WHERE step <= ? ORDER BY step DESC LIMIT 1 OFFSET ?", "ii",
        retention.latest_step, count);
}

static int64_t count_droppable_steps(void)
{
    return STORE_NUMBER("SELECT count(*) FROM steps WHERE session < ? AND step <= ?", "ii",
                        retention.oldest_session, retention.latest_step);
}

static void drop_oldest_steps(int64_t count)
{
    const int64_t last =
        STORE_NUMBER("SELECT step FROM steps ORDER BY step LIMIT 1 OFFSET ?", "i", count - 1);
    STORE_RUN("DELETE FROM changes WHERE step <= ?", "i", last);
    STORE_RUN("DELETE FROM steps WHERE step <= ?", "i", last);
}

/* Roughly what the steps of earlier sessions take up, beyond the tree as it is now. */
static uint64_t earlier_sessions_bytes(void)
{
    return (uint64_t)STORE_NUMBER(
        "WITH earlier AS (SELECT old_hash FROM changes WHERE step IN"
        " (SELECT step FROM steps WHERE session < ?))"
        " SELECT (SELECT count(*) FROM earlier) * ? + (SELECT total(bytes) FROM contents"
        " WHERE checksum IS NULL AND hash IN earlier AND hash NOT IN (SELECT hash FROM files))",
        "ii", retention.oldest_session, (int64_t)ROW_BYTES);
}

static void merge_for_room(int64_t spared, uint64_t goal_bytes)
{
    for (int mixes = 0; mixes <= 1 && retention.used > goal_bytes; mixes++) {
        merge_runs(step_before_latest(spared), mixes, TO_FREE_CONTENTS);
        collect_contents();
    }
}

/* Earlier sessions always keep a quarter of the bound, whatever this one writes. */
static void make_room(uint64_t goal_bytes)
{
    collect_contents();
    merge_for_room(count_steps() / 2 + STEPS_SPARED, goal_bytes);
    merge_for_room(STEPS_SPARED, goal_bytes);
    merge_for_room(0, goal_bytes + store_max_bytes() / 16);
    int64_t droppable = 0;
    while (
        retention.used > goal_bytes && (droppable = count_droppable_steps()) > 0 &&
        (retention.used > store_max_bytes() || earlier_sessions_bytes() > store_max_bytes() / 4)) {
        drop_oldest_steps(droppable / 8 + 1);
        collect_contents();
    }
}

static void measure_disk(void)
{
    struct statvfs disk;
    const bool is_known = fstatvfs(store_folder(), &disk) == 0 && disk.f_blocks > 0;
    retention.disk_bytes = is_known ? (uint64_t)disk.f_blocks * disk.f_frsize : UINT64_MAX;
    retention.free_disk_bytes = is_known ? (uint64_t)disk.f_bavail * disk.f_frsize : UINT64_MAX;
}

/* Contents never take the last of the disk, so steps can still be recorded, and undone. */
static bool take_disk_space(enum room_kind kind, uint64_t bytes)
{
    const uint64_t most = kind == ROOM_LARGE_CONTENT ? LARGE_RESERVE_BYTES : SMALL_RESERVE_BYTES;
    const uint64_t reserve = retention.disk_bytes / 8 < most ? retention.disk_bytes / 8 : most;
    /* They are written to the log, and then to the database. */
    const uint64_t needed = 2 * (bytes + ROW_BYTES);
    if (retention.free_disk_bytes < reserve + needed) {
        return false;
    }
    retention.free_disk_bytes -= needed;
    return true;
}

void retention_begin(int64_t oldest_session)
{
    measure_disk();
    retention.oldest_session = oldest_session;
    retention.latest_step = STORE_NUMBER("SELECT max(step) FROM steps", "");
    retention.used = store_used_bytes();
    retention.exhausted = false;
}

bool retention_take_room(enum room_kind kind, uint64_t bytes)
{
    if (kind != ROOM_ROW && !take_disk_space(kind, bytes)) {
        return false;
    }
    /* The last sixteenth of the bound is for the write-ahead log. */
    const uint64_t sixteenth = store_max_bytes() / 16;
    const uint64_t limit = sixteenth * (13 + kind);
    /* Pages are often half empty. */
    const uint64_t estimate = 2 * bytes + ROW_BYTES;
    if (retention.used + estimate > limit) {
        retention.used = store_used_bytes();
    }
    if (retention.used + bytes > limit && bytes + sixteenth < limit && !retention.exhausted) {
        make_room(limit - bytes - sixteenth);
        retention.exhausted = retention.used + bytes + sixteenth > limit;
    }
    if (retention.used + bytes > limit) {
        return false;
    }
    retention.used += estimate;
    return true;
}

static void bound_steps(void)
{
    const int64_t goal = STEPS_MAX - STEPS_MAX / 10;
    for (int mixes = 0; mixes <= 1 && count_steps() > goal; mixes++) {
        merge_runs(step_before_latest(STEPS_MAX / 2), mixes, TO_LESSEN_STEPS);
    }
    const int64_t excess = count_steps() - goal;
    const int64_t droppable = count_droppable_steps();
    if (excess > 0 && droppable > 0) {
        drop_oldest_steps(excess < droppable ? excess : droppable);
    }
}

void retention_finish(void)
{
    const bool has_too_many = count_steps() > STEPS_MAX;
    if (has_too_many) {
        bound_steps();
    }
    const uint64_t used = store_used_bytes();
    const uint64_t collected = (uint64_t)store_meta("collected_bytes");
    if (used > store_max_bytes()) {
        make_room(store_max_bytes() / 16 * 13);
    } else if (collected == 0) {
        store_set_meta("collected_bytes", (int64_t)used);
    } else if (has_too_many || used > 2 * collected + COLLECTION_BYTES) {
        collect_contents();
    }
    if (retention.reviews_links) {
        retention.reviews_links = false;
        review_links();
    }
}
