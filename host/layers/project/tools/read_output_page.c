#include "host/layers/project/tools/read_output.h"

#include "host/base/json/value.h"
#include "runtime/base/offload.h"
#include "runtime/base/text.h"
#include "runtime/files/encoding.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { READ_MS = 10 * 1000, PAGE_BYTES_MAX = 256 * 1024 };

struct page {
    struct offload offload;
    struct budget_draft draft;
    struct pending pending;
    struct call *call; /* NULL once it is answered. */
    struct snapshot snapshot;
    struct output_range range;
    size_t limit;

    /* The worker's output: adjoining bytes, and where they start. */
    struct buffer data;
    uint64_t offset;
    uint64_t line;
    int error;
};

struct result read_output_result(const struct snapshot *snapshot)
{
    struct result result = result_make("ok");
    result_set_number(&result, "total_lines", snapshot->total_lines);
    result_set_number(&result, "total_bytes", snapshot->total_bytes);
    result_set_number(&result, "dropped_bytes", snapshot->dropped_bytes);
    result_say(&result, "ok: the stream has %" PRIu64 " lines and %" PRIu64 " bytes",
               snapshot->total_lines, snapshot->total_bytes);
    if (snapshot->dropped_bytes > 0) {
        result_note(&result,
                    "There is a gap: %" PRIu64 " bytes were dropped, because the output was over "
                    "its limit, or the disk was full or slow. Line numbers count them.",
                    snapshot->dropped_bytes);
    }
    return result;
}

static size_t take_lines(struct bytes text, uint64_t wanted, uint64_t *counted)
{
    *counted = 0;
    return wanted > 0 ? encoding_take_lines(ENCODING_UNDECLARED, text, wanted, counted) : 0;
}

/* Drops what the first extent has before the page's start. */
static void skip_to_start(struct page *page, const struct extent *extent)
{
    const struct output_range *const range = &page->range;
    struct bytes before = buffer_bytes(&page->data);
    uint64_t lines = 0;
    if (range->offset > 0) {
        before.length =
            range->offset > extent->offset ? (size_t)(range->offset - extent->offset) : 0;
        take_lines(before, UINT64_MAX, &lines);
    } else {
        const uint64_t first = extent->lines_before + 1;
        before.length =
            take_lines(before, range->first_line > first ? range->first_line - first : 0, &lines);
    }
    buffer_drop(&page->data, before.length);
    page->offset = extent->offset + before.length;
    page->line = extent->lines_before + 1 + lines;
}

static void read_page(struct offload *offload)
{
    struct page *const page = CONTAINER_OF(offload, struct page, offload);
    const struct snapshot *const snapshot = &page->snapshot;
    size_t index = page->range.offset > 0 ? snapshot_find_offset(snapshot, page->range.offset)
                                          : snapshot_find_line(snapshot, page->range.first_line);
    page->offset = snapshot->total_bytes;
    page->line = snapshot->total_lines + 1;
    for (; index < snapshot->count && page->data.length <= page->limit + TEXT_CONTEXT; index++) {
        const bool is_first = page->data.length == 0;
        if (!is_first && snapshot_has_gap_before(snapshot, index)) {
            break;
        }
        if (!snapshot_read(snapshot, index, &page->data)) {
            page->error = errno;
            break;
        }
        if (is_first) {
            skip_to_start(page, &snapshot->extents[index]);
        }
    }
}

/* Says where to go on. A page that ends inside a line, or at a gap, can only be followed by offset.
 */
static void describe_rest(const struct page *page, struct bytes content, uint64_t lines,
                          struct result *result)
{
    const uint64_t next = page->offset + content.length;
    const bool more = next < page->snapshot.total_bytes;
    result_set(result, "eof", json_boolean(!more));
    result_set(result, "truncated",
               json_boolean(more && (lines == 0 || lines != page->range.line_count)));
    if (!more) {
        result_say(result, "--- from line %" PRIu64 " to the end ---", page->line);
        return;
    }
    result_set_number(result, "next_offset", next);
    if (content.length > 0 && content.data[content.length - 1] == '\n') {
        result_set_number(result, "next_line", page->line + lines);
        result_say(result, "--- from line %" PRIu64 "; more follows at start_line %" PRIu64 " ---",
                   page->line, page->line + lines);
    } else {
        result_say(result, "--- from line %" PRIu64 "; more follows at offset %" PRIu64 " ---",
                   page->line, next);
    }
}

static struct result build(const struct budget_draft *draft, size_t amount)
{
    const struct page *const page = CONTAINER_OF(draft, const struct page, draft);
    struct bytes content = buffer_bytes(&page->data);
    const uint64_t wanted = page->range.line_count > 0 ? page->range.line_count : UINT64_MAX;
    uint64_t lines = 0;
    content.length = content.length > 0 ? text_fit(content, amount) : 0;
    const size_t whole = take_lines(content, wanted, &lines);
    if (lines == wanted || (lines > 0 && content.length < page->data.length)) {
        content.length = whole;
    }
    struct result result = read_output_result(&page->snapshot);
    result_set_number(&result, "start_line", page->line);
    describe_rest(page, content, lines, &result);
    result_set(&result, "content", value_of_bytes(content));
    result_show(&result, content);
    return result;
}

static void answer(struct page *page, struct result result)
{
    struct call *const call = page->call;
    page->call = NULL;
    call_finish(call, result);
}

static void on_read(struct offload *offload, bool timed_out)
{
    struct page *const page = CONTAINER_OF(offload, struct page, offload);
    if (page->call == NULL) {
        return;
    }
    if (timed_out) {
        answer(page, result_error("timed_out", "the state folder's disk gave no answer in 10 s; "
                                               "try again, or have the user check it"));
    } else if (page->error != 0) {
        answer(page,
               result_error("read_failed", "cannot read the kept output: %s; run the command again",
                            strerror(page->error)));
    } else {
        answer(page, budget_fit(call_budget(page->call), size_min(page->data.length, page->limit),
                                &page->draft));
    }
}

static void release(struct offload *offload)
{
    struct page *const page = CONTAINER_OF(offload, struct page, offload);
    snapshot_free(&page->snapshot);
    buffer_free(&page->data);
    free(page);
}

static void cancel(struct pending *pending)
{
    answer(CONTAINER_OF(pending, struct page, pending), result_make("cancelled"));
}

void read_output_page(struct call *call, struct snapshot snapshot, struct output_range range)
{
    struct page *const page = memory_allocate(sizeof *page);
    *page = (struct page){
        .offload = {.run = read_page, .done = on_read, .release = release},
        .draft = {build},
        .pending = {cancel},
        .call = call,
        .snapshot = snapshot,
        .range = range,
        .limit = size_min(call_budget(call), PAGE_BYTES_MAX),
    };
    call_defer(call, &page->pending);
    offload_perform(&page->offload, READ_MS);
}
