#include "runtime/sandbox/git_guard.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/git/record.h"
#include "runtime/git/settings.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/git_lock.h"
#include "runtime/sandbox/git_round.h"
#include "runtime/sandbox/homes.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* The first change during a job is looked at without delay. While changes keep coming, the
     * pause between looks grows up to this, plus a multiple of the time that a look takes. */
    PAUSE_MS_MAX = 32,
    PAUSE_FACTOR = 9,
    /* Nothing announces a write through a mapping until the mapping goes. */
    REREAD_MS = 500,
    /* How many looks in a row may wait for a git that holds its lock. */
    WAITS_MAX = 8,
    NOTED_MAX = 6,
    NOTED_BYTES = 120,
};

static struct {
    struct root root;
    struct sandbox_spec sandbox_spec; /* Only the rules that say where commands reach. */
    struct git_places places;
    char *store;
    bool is_unsettled; /* The last look failed, so what commands did is still to be dealt with. */
    struct git_needs needs;
    struct git_findings findings;
    uint64_t changes; /* The path cache's count at the last look. */
    uint64_t looked_ms;
    struct timespec since; /* As in struct git_round. */
    uint64_t pause_ms;
    uint64_t rested_ms; /* The earliest time for the next one while tasks run. */
    unsigned waits;
    struct strings own_settings;
    struct strings new_keys; /* These two are for the next note. */
    struct strings moved;
} guard = {.changes = UINT64_MAX};

const struct git_needs *git_guard_needs(void)
{
    return &guard.needs;
}

static void remember(struct strings *list, const char *text)
{
    if (list->count <= NOTED_MAX) {
        strings_add_once(list, text);
    }
}

static void note_new_settings(const struct strings *pairs)
{
    struct strings added = {0};
    git_settings_subtract(pairs, &guard.own_settings, &added);
    for (size_t index = 0; index < added.count; index += 2) {
        remember(&guard.new_keys, added.items[index]);
    }
    strings_free(&added);
}

static void look(bool is_idle, bool may_wait)
{
    const uint64_t start_ms = io_now_ms();
    guard.changes = path_cache_state().changes;
    const bool was_quiet = is_idle || start_ms > guard.rested_ms + PAUSE_MS_MAX;
    guard.pause_ms =
        was_quiet ? 0 : size_min(guard.pause_ms + 1 + guard.pause_ms / 2, PAUSE_MS_MAX);
    guard.looked_ms = start_ms;
    if (root_is_replaced(&guard.root)) {
        return;
    }
    git_places_find(&guard.places, guard.root.path, &guard.sandbox_spec, !is_idle);
    struct git_round round = {
        .store = guard.store,
        .is_idle = is_idle,
        .since = guard.since,
        .disarming = {.places = &guard.places, .may_wait = may_wait && guard.waits < WAITS_MAX},
    };
    guard.findings = git_round_run(&round);
    guard.waits = round.disarming.has_waited ? guard.waits + 1 : 0;
    guard.is_unsettled = !is_idle && sandbox_failure() != NULL;
    if (round.disarming.has_waited || sandbox_failure() != NULL) {
        guard.changes = UINT64_MAX;
    }
    if (git_lock_hold() == GIT_HOLD_WRITING) {
        note_new_settings(&round.own_settings);
    }
    for (size_t index = 0; index < round.disarming.moved.count; index++) {
        const char *const path = round.disarming.moved.items[index];
        const char *const inner = path_beneath(guard.root.path, path);
        remember(&guard.moved, inner != NULL ? inner : path);
    }
    git_needs_free(&guard.needs);
    strings_free(&guard.own_settings);
    guard.needs = round.needs;
    guard.own_settings = round.own_settings;
    strings_free(&round.disarming.moved);
    strings_free(&round.users_hooks);
    strings_free(&round.record);
    strings_free(&round.new_record);
    guard.looked_ms = io_now_ms();
    /* The first look at a tree reads the disk, and says nothing of what the next will take. */
    const uint64_t taken_ms = is_idle ? 0 : guard.looked_ms - start_ms;
    guard.rested_ms =
        guard.looked_ms + guard.pause_ms + size_min(PAUSE_FACTOR * taken_ms, REREAD_MS);
}

/* Returns whether they differ from the last task's. */
static bool take_rules(const struct sandbox_spec *sandbox_spec)
{
    static const char kinds[] = {MOUNT_RULE_READ, MOUNT_RULE_WRITE, MOUNT_RULE_HOMES,
                                 MOUNT_RULE_HOME, MOUNT_RULE_GIT,   0};
    struct strings *const known = &guard.sandbox_spec.mount_rules;
    struct strings rules = {0};
    for (size_t index = 0; index < sandbox_spec->mount_rules.count; index++) {
        const char *const rule = sandbox_spec->mount_rules.items[index];
        if (strchr(kinds, rule[0]) != NULL) {
            strings_add(&rules, rule);
        }
    }
    const bool differ = !strings_equal(&rules, known);
    strings_free(known);
    *known = rules;
    return differ;
}

static void locate_store(void)
{
    struct strings homes = sandbox_spec_paths(&guard.sandbox_spec, MOUNT_RULE_HOMES);
    char *const state = path_parent(homes.items[0]);
    char *const stores = text_format("%s/" GIT_STORES, state);
    guard.store = homes_locate(stores, guard.root.path);
    free(stores);
    free(state);
    strings_free(&homes);
}

/* What a killed launcher's commands left must not be taken for the user's. */
static void settle_for_others(void)
{
    if (git_lock_find_marks(guard.store, &guard.root, false)) {
        look(false, false);
        if (sandbox_failure() == NULL) {
            git_lock_find_marks(guard.store, &guard.root, true);
            path_cache_refresh();
        }
    }
}

bool git_guard_prepare(const struct root *root, const struct sandbox_spec *sandbox_spec,
                       bool has_writers)
{
    bool is_due = take_rules(sandbox_spec) ||
                  !file_identity_equal(guard.root.identity, root->identity) ||
                  (!has_writers && guard.findings.has_candidates);
    guard.root = *root;
    if (guard.store == NULL) {
        locate_store();
    }
    if (!has_writers) {
        git_guard_end_writing();
        is_due |= git_lock_take(guard.store);
    }
    is_due |= path_cache_refresh().changes != guard.changes;
    const bool is_idle = git_lock_hold() == GIT_HOLD_ALONE;
    if (is_due && is_idle && sandbox_failure() == NULL) {
        settle_for_others();
    }
    if (sandbox_failure() != NULL) {
        guard.changes = UINT64_MAX;
    } else if (is_due) {
        look(is_idle, has_writers);
    }
    if (is_idle && sandbox_failure() == NULL) {
        clock_gettime(CLOCK_REALTIME_COARSE, &guard.since);
    }
    return is_due;
}

void git_guard_begin_writing(void)
{
    if (git_lock_hold() != GIT_HOLD_WRITING) {
        guard.looked_ms = io_now_ms();
        git_lock_begin_writing(&guard.root);
    }
}

void git_guard_end_writing(void)
{
    git_lock_drop(!guard.is_unsettled);
}

void git_guard_close(void)
{
    git_lock_close(guard.store);
}

static bool is_reread_due(void)
{
    return guard.findings.has_unguarded && io_now_ms() >= guard.looked_ms + REREAD_MS;
}

bool git_guard_check(bool is_final)
{
    sandbox_failure_clear();
    if (path_cache_refresh().changes == guard.changes && !is_reread_due()) {
        return false;
    }
    look(false, !is_final);
    return true;
}

bool git_guard_is_quiet(void)
{
    const struct path_cache_state state = path_cache_state();
    return state.changes == guard.changes && !state.is_polled && guard.new_keys.count == 0 &&
           guard.moved.count == 0;
}

uint64_t git_guard_due_ms(void)
{
    if (git_lock_hold() != GIT_HOLD_WRITING) {
        return UINT64_MAX;
    }
    if (path_cache_state().changes != guard.changes) {
        return guard.rested_ms;
    }
    return guard.findings.has_unguarded ? guard.looked_ms + REREAD_MS : UINT64_MAX;
}

/* Commands chose these names. */
static void append_names(struct buffer *notes, struct strings *names)
{
    for (size_t index = 0; index < names->count && index < NOTED_MAX; index++) {
        const struct bytes name = bytes_of_text(names->items[index]);
        buffer_append_text(notes, index > 0 ? ", " : "");
        text_append_escaped(notes, (struct bytes){name.data, text_fit(name, NOTED_BYTES)},
                            TEXT_ESCAPE_CONTROLS);
    }
    buffer_append_text(notes, names->count > NOTED_MAX ? " and more." : ".");
    strings_free(names);
}

void git_guard_take_notes(struct buffer *notes)
{
    if (guard.is_unsettled && sandbox_failure() != NULL) {
        buffer_printf(notes, "The sandbox could not check the git repositories here: %s. ",
                      sandbox_failure());
    }
    if (guard.new_keys.count > 0) {
        buffer_append_text(notes, "These git settings hold only inside the sandbox, and the user's "
                                  "own git does not see them: ");
        append_names(notes, &guard.new_keys);
        buffer_append_text(notes, guard.moved.count > 0 ? " " : "");
    }
    if (guard.moved.count > 0) {
        buffer_append_text(notes, "What the user's git could run from these paths was moved to "
                                  "NAME.sandbox beside them, where settings and hooks hold only "
                                  "inside the sandbox: ");
        append_names(notes, &guard.moved);
    }
}
