#include "runtime/files/nearest.h"

#include "runtime/base/text.h"
#include "runtime/files/match.h"

#include <ctype.h>
#include <stdlib.h>

enum { GRAM = 3, BUCKETS = 1 << 16, SHOWN_BYTES_MAX = 1500, MARGIN_BYTES_MAX = 200 };

static struct buffer without_space(struct bytes text)
{
    struct buffer squeezed = {0};
    char *const room = buffer_reserve(&squeezed, text.length);
    size_t length = 0;
    for (size_t index = 0; index < text.length; index++) {
        room[length] = text.data[index];
        length += !isspace((unsigned char)text.data[index]);
    }
    buffer_commit(&squeezed, length);
    return squeezed;
}

bool nearest_differs_in_space(struct bytes text, struct bytes wanted)
{
    struct buffer all = without_space(text);
    struct buffer part = without_space(wanted);
    const bool found = match_find(buffer_bytes(&all), buffer_bytes(&part)).count > 0;
    buffer_free(&all);
    buffer_free(&part);
    return found;
}

static size_t bucket_of(const char *gram)
{
    uint32_t hash = 0;
    for (size_t index = 0; index < GRAM; index++) {
        hash = (hash + (uint32_t)tolower((unsigned char)gram[index])) * UINT32_C(0x9E3779B1);
    }
    return hash >> 16;
}

/* Slides a window as long as `part` over `all`, and counts the runs of GRAM bytes that the two
 * share. Returns whether the best window shares a third, and sets where it ends. */
static bool find_best_window(struct bytes all, struct bytes part, size_t *end)
{
    if (part.length < GRAM) {
        return false;
    }
    const size_t grams = part.length - GRAM + 1;
    int32_t *const lacking = memory_zeroed(BUCKETS * sizeof *lacking);
    for (size_t index = 0; index < grams; index++) {
        lacking[bucket_of(part.data + index)]++;
    }
    size_t shared = 0;
    size_t best = 0;
    for (size_t index = 0; index + GRAM <= all.length; index++) {
        shared -= index >= grams && ++lacking[bucket_of(all.data + index - grams)] > 0;
        shared += lacking[bucket_of(all.data + index)]-- > 0;
        if (shared > best) {
            best = shared;
            *end = index + GRAM;
        }
    }
    free(lacking);
    return 3 * best >= grams;
}

/* The offset in `text` of the byte that has `count` others before it, not counting white space. */
static size_t offset_of(struct bytes text, size_t count)
{
    size_t offset = 0;
    while (offset < text.length && (isspace((unsigned char)text.data[offset]) || count-- > 0)) {
        offset++;
    }
    return offset;
}

static struct bytes widen_to_lines(struct bytes text, size_t first, size_t last)
{
    size_t start = first;
    size_t end = size_min(last, first + SHOWN_BYTES_MAX);
    while (start > 0 && text.data[start - 1] != '\n' && first - start < MARGIN_BYTES_MAX) {
        start--;
    }
    for (const size_t most = size_min(text.length, end + MARGIN_BYTES_MAX);
         end < most && text.data[end] != '\n';) {
        end++;
    }
    start = text_cut_before(text, start);
    return (struct bytes){text.data + start, text_cut_before(text, end) - start};
}

struct bytes nearest_find(struct bytes text, struct bytes wanted)
{
    struct buffer all = without_space(text);
    struct buffer part = without_space(wanted);
    struct bytes nearest = {text.data, 0};
    size_t end = 0;
    if (find_best_window(buffer_bytes(&all), buffer_bytes(&part), &end)) {
        nearest = widen_to_lines(text, offset_of(text, end - size_min(end, part.length)),
                                 offset_of(text, end - 1));
    }
    buffer_free(&all);
    buffer_free(&part);
    return nearest;
}
