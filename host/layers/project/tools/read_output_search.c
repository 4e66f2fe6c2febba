#include "host/layers/project/tools/read_output.h"

#include "host/core/tools/launch.h"
#include "host/layers/output/snapshot_feed.h"
#include "host/layers/project/tools/ripgrep.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { SEARCH_MS = 5000, SEARCHED_BYTES_PER_MS = 64 * 1024, MATCHES_MAX = 1000 };

struct output_search {
    struct ripgrep ripgrep;
    struct budget_draft draft;
    struct snapshot totals; /* It has no extents. */
    struct output_range range;
    struct snapshot_feed *feed;
    struct task_streams streams;
};

static bool is_past(struct output_range range, uint64_t line)
{
    return range.line_count > 0 && line >= range.first_line + range.line_count;
}

static enum hit_verdict judge(struct ripgrep *ripgrep, const char *path, uint64_t *line)
{
    const struct output_search *const search = CONTAINER_OF(ripgrep, struct output_search, ripgrep);
    (void)path;
    *line = snapshot_feed_line(search->feed, *line);
    return *line < search->range.first_line ? HIT_SKIP
           : is_past(search->range, *line)  ? HIT_STOP
                                            : HIT_KEEP;
}

static struct result build(const struct budget_draft *draft, size_t amount)
{
    const struct output_search *const search =
        CONTAINER_OF(draft, const struct output_search, draft);
    const struct ripgrep *const ripgrep = &search->ripgrep;
    const bool truncated = ripgrep->is_truncated || amount < ripgrep->count;
    struct result result = read_output_result(&search->totals);
    json_t *const matches = json_array();
    for (size_t index = 0; index < amount; index++) {
        json_array_append_new(matches, ripgrep_show(&ripgrep->hits[index], "", &result));
    }
    result_set(&result, "matches", matches);
    result_set(&result, "truncated", json_boolean(truncated));
    if (truncated) {
        const uint64_t next = ripgrep->hits[amount - 1].line + 1;
        result_set_number(&result, "next_line", next);
        result_note(&result, "There are more matches; go on with start_line %" PRIu64 ".", next);
    } else if (amount == 0) {
        result_note(&result,
                    "No line matches. Only one stream was searched; see the argument stream.");
    }
    return result;
}

static void on_done(struct ripgrep *ripgrep)
{
    struct output_search *const search = CONTAINER_OF(ripgrep, struct output_search, ripgrep);
    const int error = snapshot_feed_end(search->feed);
    struct result result;
    if (!ripgrep_failed(ripgrep, &result)) {
        result = error != 0
                     ? result_error("read_failed", "cannot read the kept output: %s; try again",
                                    strerror(error))
                     : budget_fit(call_budget(ripgrep->call), ripgrep->count, &search->draft);
    }
    call_finish(ripgrep->call, result);
    ripgrep_free(ripgrep);
    free(search);
}

/* A pattern is written from the text that a result showed, which has no colour codes. One that has
 * the escape character, in any of ripgrep's spellings, asks for them. */
static bool names_escape(const char *pattern)
{
    static const char *const spellings[] = {"\x1b", "\\x1b", "{1b}", "001b"};
    bool found = false;
    for (size_t index = 0; !found && index < COUNT_OF(spellings); index++) {
        found = strcasestr(pattern, spellings[index]) != NULL;
    }
    return found;
}

/* ripgrep does the search in the sandbox, so a pattern means what it does for search_files, and one
 * that is slow or huge costs the server nothing. */
void read_output_search(struct call *call, struct snapshot snapshot, struct output_range range,
                        const char *pattern)
{
    const size_t first = snapshot_find_line(&snapshot, range.first_line);
    size_t end = first;
    while (end < snapshot.count && !is_past(range, snapshot.extents[end].lines_before + 1)) {
        end++;
    }
    const uint64_t timeout_ms = SEARCH_MS + (end - first) * BLOCK_BYTES / SEARCHED_BYTES_PER_MS;
    struct output_search *const search = memory_allocate(sizeof *search);
    *search = (struct output_search){
        .ripgrep = {.matches_max = MATCHES_MAX, .judge = judge, .on_done = on_done},
        .draft = {build},
        .totals = {.total_bytes = snapshot.total_bytes,
                   .total_lines = snapshot.total_lines,
                   .dropped_bytes = snapshot.dropped_bytes},
        .range = range,
    };
    search->feed =
        snapshot_feed_start(snapshot, first, end, names_escape(pattern), &search->streams);
    if (search->feed == NULL) {
        call_finish(call, result_error("execution_failed",
                                       "the server cannot make a pipe: %s; let other work end and "
                                       "try again",
                                       strerror(errno)));
        free(search);
        return;
    }
    ripgrep_prepare(&search->ripgrep, call, pattern);
    strings_add_all(&search->ripgrep.work->arguments,
                    (const char *const[]){"--text", "--encoding=none", "-", NULL});
    search->ripgrep.work->streams = &search->streams;
    ripgrep_start(&search->ripgrep, call_text(call, &parameter_workspace_token), timeout_ms);
}
