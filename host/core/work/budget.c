#include "host/core/work/budget.h"

#include "runtime/base/text.h"

#include <string.h>

enum {
    /* The search stops when it is within one part in this many of the best amount. */
    SEARCH_PRECISION = 64,
    /* No id or token is longer than this, so none is ever cut. */
    STRING_BYTES_KEPT = 128,
};

static const char shortened_note[] =
    "This result was shortened to fit result_budget; ask for less at a time to see the rest.";

/* An upper bound on the size of a value as JSON, which spares most results a trial encoding. */
// NOLINTNEXTLINE(misc-no-recursion)
static size_t largest_size(json_t *value)
{
    enum { ESCAPE_BYTES = 6, OTHER_BYTES = 32 };
    size_t size = OTHER_BYTES + ESCAPE_BYTES * json_string_length(value);
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach (value, key, member) {
        size += ESCAPE_BYTES * strlen(key) + largest_size(member);
    }
    for (size_t index = 0; index < json_array_size(value); index++) {
        size += largest_size(json_array_get(value, index));
    }
    return size;
}

static bool fields_fit(const struct result *result, size_t budget)
{
    return budget == BUDGET_NONE || largest_size(result->fields) <= budget ||
           json_dumpb(result->fields, NULL, 0, 0) <= budget;
}

static bool fits(const struct result *result, size_t budget)
{
    return result->text.length <= budget && fields_fit(result, budget);
}

/* Size does not always grow with the amount, because one more byte can change the encoding. The
 * bisection therefore returns only a result that it has measured, or else the smallest one. */
struct result budget_fit(size_t budget, size_t most, const struct budget_draft *draft)
{
    struct result best = draft->build(draft, most);
    if (most <= 1 || fits(&best, budget)) {
        return best;
    }
    result_free(&best);
    best = draft->build(draft, 1);
    for (size_t low = 1, high = most; high - low > 1 + low / SEARCH_PRECISION;) {
        const size_t middle = low + (high - low) / 2;
        struct result trial = draft->build(draft, middle);
        if (fits(&trial, budget)) {
            result_free(&best);
            best = trial;
            low = middle;
        } else {
            result_free(&trial);
            high = middle;
        }
    }
    return best;
}

struct shortening {
    struct budget_draft draft;
    json_t *fields;
};

static json_t *shorten_string(json_t *string, size_t amount)
{
    const struct bytes text = {json_string_value(string), json_string_length(string)};
    const size_t length = text_fit(text, STRING_BYTES_KEPT + amount);
    if (length == text.length) {
        return json_incref(string);
    }
    struct buffer cut = {0};
    buffer_append(&cut, text.data, length);
    buffer_append_text(&cut, "...");
    json_t *const shorter = json_stringn_nocheck(cut.data, cut.length);
    buffer_free(&cut);
    return shorter;
}

/* A cursor has already moved past a page's entries, and past any object of bytes. */
static bool must_stay_whole(const json_t *object, const char *key, const json_t *member)
{
    return strcmp(key, "next_cursor") == 0 || json_object_get(member, "encoding") != NULL ||
           (json_object_get(object, "next_cursor") != NULL &&
            json_is_object(json_array_get(member, 0)));
}

/* Returns a copy in which each string and each list is bounded by `amount`. The recursion is only
 * as deep as a tool's own fields. */
// NOLINTNEXTLINE(misc-no-recursion)
static json_t *shorten(json_t *value, size_t amount)
{
    if (json_is_array(value)) {
        json_t *const list = json_array();
        for (size_t index = 0; index < size_min(json_array_size(value), amount); index++) {
            json_array_append_new(list, shorten(json_array_get(value, index), amount));
        }
        return list;
    }
    if (json_is_object(value)) {
        json_t *const object = json_object();
        const char *key = NULL;
        json_t *member = NULL;
        json_object_foreach (value, key, member) {
            json_object_set_new_nocheck(object, key,
                                        must_stay_whole(value, key, member)
                                            ? json_incref(member)
                                            : shorten(member, amount));
        }
        return object;
    }
    return json_is_string(value) ? shorten_string(value, amount) : json_incref(value);
}

static struct result build_shortened(const struct budget_draft *draft, size_t amount)
{
    json_t *const fields = CONTAINER_OF(draft, const struct shortening, draft)->fields;
    struct result result = {.fields = shorten(fields, amount)};
    if (json_object_get(fields, "truncated") != NULL) {
        result_set(&result, "truncated", json_true());
    }
    result_note(&result, "%s", shortened_note);
    return result;
}

/* Keeps both ends, because the status is at the start of the text and a cursor is at its end. */
static void shorten_text(struct buffer *text, size_t budget)
{
    const struct bytes whole = buffer_bytes(text);
    struct buffer marker = {0};
    buffer_printf(&marker, "...\n--- %s ---\n...", shortened_note);
    const size_t half = (budget - marker.length) / 2;
    const size_t tail = text_cut_after(whole, whole.length - half);
    struct buffer shorter = {0};
    buffer_append(&shorter, whole.data, text_cut_before(whole, half));
    buffer_append(&shorter, marker.data, marker.length);
    buffer_append(&shorter, whole.data + tail, whole.length - tail);
    buffer_free(&marker);
    buffer_free(text);
    *text = shorter;
}

void budget_enforce(size_t budget, struct result *result)
{
    if (result->text.length > budget) {
        shorten_text(&result->text, budget);
    }
    if (!fields_fit(result, budget)) {
        const struct shortening shortening = {{build_shortened}, result->fields};
        struct result shorter = budget_fit(budget, budget, &shortening.draft);
        json_decref(result->fields);
        result->fields = json_incref(shorter.fields);
        result_free(&shorter);
    }
}
