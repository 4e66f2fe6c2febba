#include "runtime/files/diff.h"

#include "runtime/base/text.h"

#include <string.h>

enum { CONTEXT_LINES = 2, LOOKAHEAD_LINES = 1024, LINE_BYTES = 240, BYTES_BEFORE_CHANGE = 80 };

/* One version of the file, as far as it has been compared. */
struct side {
    struct bytes text;
    size_t offset;
    size_t line;        /* The number of the line at `offset`. */
    size_t changes_end; /* From here on, both versions are the same. */
    size_t hunk_line;   /* Where the open hunk starts. */
    size_t hunk_count;  /* How many of this version's lines it has. */
    size_t ahead_count;
    struct bytes ahead[LOOKAHEAD_LINES + 1]; /* The next lines, and then an empty one. */
};

struct comparison {
    struct side old;
    struct side new;
    struct buffer hunk;
    struct buffer *diff;
    size_t end; /* The length at which the diff is full. */
};

static struct bytes line_at(struct bytes text, size_t offset)
{
    const char *const newline = memchr(text.data + offset, '\n', text.length - offset);
    return (struct bytes){text.data + offset, newline != NULL
                                                  ? (size_t)(newline + 1 - text.data) - offset
                                                  : text.length - offset};
}

static bool is_full(const struct comparison *comparison)
{
    return comparison->diff->length + comparison->hunk.length >= comparison->end;
}

/* `other` is the line that this one replaces or is replaced by, or is empty. */
static void add_line(struct comparison *comparison, char mark, struct bytes line,
                     struct bytes other)
{
    const bool is_ended = line.data[line.length - 1] == '\n';
    line.length -= is_ended;
    line.length -= is_ended && line.length > 0 && line.data[line.length - 1] == '\r';
    size_t same = 0;
    while (same < size_min(line.length, other.length) && line.data[same] == other.data[same]) {
        same++;
    }
    const size_t start = line.length > LINE_BYTES && same > 2 * BYTES_BEFORE_CHANGE
                             ? text_cut_before(line, same - BYTES_BEFORE_CHANGE)
                             : 0;
    const size_t end = text_cut_before(line, size_min(line.length, start + LINE_BYTES));
    buffer_printf(&comparison->hunk, "%c%s", mark, start > 0 ? "…" : "");
    text_append_escaped(&comparison->hunk, (struct bytes){line.data + start, end - start},
                        TEXT_ESCAPE_BINARY);
    buffer_printf(&comparison->hunk, "%s\n%s", end < line.length ? "…" : "",
                  is_ended ? "" : "\\ No newline at end of file\n");
    comparison->old.hunk_count += mark != '+';
    comparison->new.hunk_count += mark != '-';
}

static void close_hunk(struct comparison *comparison)
{
    struct side *const old = &comparison->old;
    struct side *const new = &comparison->new;
    if (comparison->hunk.length > 0) {
        buffer_printf(comparison->diff, "@@ -%zu,%zu +%zu,%zu @@\n%s",
                      old->hunk_line - (old->hunk_count == 0), old->hunk_count,
                      new->hunk_line - (new->hunk_count == 0), new->hunk_count,
                      comparison->hunk.data);
    }
    buffer_free(&comparison->hunk);
    old->hunk_count = new->hunk_count = 0;
}

static void pass(struct side *side, struct bytes line)
{
    side->offset += line.length;
    side->line++;
}

/* Passes the lines that both versions have next, and shows those beside a change. Returns whether
 * another change follows. */
static bool pass_common_lines(struct comparison *comparison)
{
    struct side *const old = &comparison->old;
    struct side *const new = &comparison->new;
    const bool follows_change = comparison->hunk.length > 0;
    struct bytes held[CONTEXT_LINES]; /* The latest lines that are not shown yet. */
    size_t count = 0;
    size_t unshown = 0;
    for (struct bytes line; (line = line_at(old->text, old->offset)).length > 0 &&
                            bytes_equal(line, line_at(new->text, new->offset));
         count++) {
        if (follows_change && count < CONTEXT_LINES) {
            add_line(comparison, ' ', line, (struct bytes){0});
        } else {
            held[unshown++ % CONTEXT_LINES] = line;
        }
        pass(old, line);
        pass(new, line);
    }
    const bool goes_on = old->offset < old->text.length || new->offset < new->text.length;
    const size_t leading = goes_on ? size_min(unshown, CONTEXT_LINES) : 0;
    if (!follows_change || unshown > leading) {
        close_hunk(comparison);
        old->hunk_line = old->line - leading;
        new->hunk_line = new->line - leading;
    }
    for (size_t index = unshown - leading; index < unshown; index++) {
        add_line(comparison, ' ', held[index % CONTEXT_LINES], (struct bytes){0});
    }
    return goes_on;
}

static void look_ahead(struct side *side)
{
    side->ahead_count = 0;
    for (size_t offset = side->offset;
         offset < side->changes_end && side->ahead_count < LOOKAHEAD_LINES;) {
        side->ahead[side->ahead_count] = line_at(side->text, offset);
        offset += side->ahead[side->ahead_count++].length;
    }
    side->ahead[side->ahead_count] = (struct bytes){0};
}

/* Leaves in each side's lookahead only the lines before the nearest one that both have. */
static void find_change(struct side *old, struct side *new)
{
    if (old->offset >= old->changes_end && new->offset >= new->changes_end) {
        old->changes_end = old->text.length;
        new->changes_end = new->text.length;
    }
    look_ahead(old);
    look_ahead(new);
    for (size_t sum = 1; sum < old->ahead_count + new->ahead_count; sum++) {
        for (size_t index = 0; index <= sum && index < old->ahead_count; index++) {
            if (sum - index < new->ahead_count &&
                bytes_equal(old->ahead[index], new->ahead[sum - index])) {
                old->ahead_count = index;
                new->ahead_count = sum - index;
                return;
            }
        }
    }
}

/* Returns false if the diff had no room for all of them. */
static bool add_changed(struct comparison *comparison, char mark, struct side *side,
                        const struct side *other)
{
    size_t index = 0;
    for (; index < side->ahead_count && !is_full(comparison); index++) {
        add_line(comparison, mark, side->ahead[index],
                 index < other->ahead_count ? other->ahead[index] : (struct bytes){0});
        pass(side, side->ahead[index]);
    }
    return index == side->ahead_count;
}

/* The length of the whole lines with which both texts end. */
static size_t common_ending(struct bytes before, struct bytes after)
{
    size_t ending = 0;
    for (size_t length = 1;
         length <= size_min(before.length, after.length) &&
         before.data[before.length - length] == after.data[after.length - length];
         length++) {
        const bool starts_lines =
            (length == before.length || before.data[before.length - length - 1] == '\n') &&
            (length == after.length || after.data[after.length - length - 1] == '\n');
        ending = starts_lines ? length : ending;
    }
    return ending;
}

bool diff_append(struct buffer *diff, const char *path, struct bytes before, struct bytes after,
                 size_t limit)
{
    if (bytes_equal(before, after)) {
        return true;
    }
    const size_t ending = common_ending(before, after);
    struct comparison comparison = {
        .old = {.text = before, .line = 1, .changes_end = before.length - ending},
        .new = {.text = after, .line = 1, .changes_end = after.length - ending},
        .diff = diff,
    };
    buffer_printf(diff, "--- a/%s\n+++ b/%s\n", path, path);
    comparison.end = diff->length + limit;
    bool is_whole = true;
    while (is_whole && pass_common_lines(&comparison)) {
        find_change(&comparison.old, &comparison.new);
        is_whole = add_changed(&comparison, '-', &comparison.old, &comparison.new) &&
                   add_changed(&comparison, '+', &comparison.new, &comparison.old);
    }
    close_hunk(&comparison);
    buffer_append_text(diff, is_whole ? "" : "… this file has more changes\n");
    return is_whole;
}
