#include "host/base/text/mask.h"

#include <stdlib.h>
#include <string.h>

/* Where one secret comes next in a text. */
struct match {
    struct bytes secret;
    size_t start; /* The length of the text, if it does not. */
};

static void find_from(struct match *match, struct bytes text, size_t offset)
{
    const char *const found = match->secret.length >= MASK_LENGTH_MIN
                                  ? memmem(text.data + offset, text.length - offset,
                                           match->secret.data, match->secret.length)
                                  : NULL;
    match->start = found != NULL ? (size_t)(found - text.data) : text.length;
}

/* How much of a text comes before the first place where a secret may be unfinished. */
static size_t decided_length(struct bytes secret, struct bytes text)
{
    size_t start = text.length - size_min(text.length, secret.length > 0 ? secret.length - 1 : 0);
    while (start < text.length &&
           (text.data[start] != secret.data[0] ||
            memcmp(text.data + start, secret.data, text.length - start) != 0)) {
        start++;
    }
    return start;
}

static struct match *earliest(struct match *matches, size_t count, size_t limit)
{
    struct match *first = NULL;
    for (size_t index = 0; index < count; index++) {
        if (matches[index].start < (first != NULL ? first->start : limit)) {
            first = &matches[index];
        }
    }
    return first;
}

/* Appends to `output` what is decided up to the last secret, and returns the decided rest, which
 * ends where the undecided part starts. Secrets that overlap become one replacement, so that no
 * part of either shows. */
static struct bytes replace(struct mask *mask, struct bytes text, bool at_end,
                            struct buffer *output)
{
    const size_t count = mask->secrets->count;
    struct match *const matches = memory_allocate((count + 1) * sizeof *matches);
    size_t decided = text.length;
    for (size_t index = 0; index < count; index++) {
        matches[index].secret = bytes_of_text(mask->secrets->items[index]);
        find_from(&matches[index], text, 0);
        if (!at_end) {
            decided = size_min(decided, decided_length(matches[index].secret, text));
        }
    }
    size_t done = mask->covered;
    for (struct match *match = NULL; (match = earliest(matches, count, decided)) != NULL;) {
        if (match->start >= done) {
            buffer_append(output, text.data + done, match->start - done);
            buffer_append_text(output, MASK_TEXT);
        }
        const size_t end = match->start + match->secret.length;
        done = end > done ? end : done;
        find_from(match, text, match->start + 1);
    }
    free(matches);
    mask->covered = done > decided ? done - decided : 0;
    done = size_min(done, decided);
    return (struct bytes){text.data + done, decided - done};
}

struct bytes mask_pass(struct mask *mask, struct bytes data, struct buffer *output)
{
    if (mask->held.length == 0) {
        const struct bytes rest = replace(mask, data, false, output);
        const char *const undecided = rest.data + rest.length;
        buffer_append(&mask->held, undecided, (size_t)(data.data + data.length - undecided));
        return rest;
    }
    buffer_append(&mask->held, data.data, data.length);
    const struct bytes rest = replace(mask, buffer_bytes(&mask->held), false, output);
    buffer_append(output, rest.data, rest.length);
    buffer_drop(&mask->held, (size_t)(rest.data + rest.length - mask->held.data));
    return bytes_of_text("");
}

void mask_feed(struct mask *mask, struct bytes data, struct buffer *output)
{
    if (data.length > 0) {
        const struct bytes rest = mask_pass(mask, data, output);
        buffer_append(output, rest.data, rest.length);
    }
}

void mask_finish(struct mask *mask, struct buffer *output)
{
    const struct bytes rest = replace(mask, buffer_bytes(&mask->held), true, output);
    buffer_append(output, rest.data, rest.length);
    buffer_free(&mask->held);
}
