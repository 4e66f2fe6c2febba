#include "runtime/files/edit_text.h"

#include "runtime/base/name.h"
#include "runtime/files/nearest.h"

#include <ctype.h>
#include <string.h>

/* Without the space around it, which is what a model most often gets wrong. */
static struct bytes first_line(struct bytes text)
{
    while (text.length > 0 && isspace((unsigned char)text.data[0])) {
        text = (struct bytes){text.data + 1, text.length - 1};
    }
    const char *const newline = memchr(text.data, '\n', text.length);
    text.length = newline != NULL ? (size_t)(newline - text.data) : text.length;
    while (text.length > 0 && isspace((unsigned char)text.data[text.length - 1])) {
        text.length--;
    }
    return text;
}

/* Whether the lines of the match hold a NUL, as they do in UTF-16 or UTF-32 without a BOM. */
static bool is_among_nuls(struct bytes text, size_t start, size_t end)
{
    const char *const before = memrchr(text.data, '\n', start);
    const char *const after = memchr(text.data + end, '\n', text.length - end);
    const char *const first = before != NULL ? before : text.data;
    const char *const last = after != NULL ? after : text.data + text.length;
    return memchr(first, '\0', (size_t)(last - first)) != NULL;
}

/* The part of the new text that is not merely context, repeated from the old. */
static struct bytes changed_part(struct bytes old, struct bytes new)
{
    while (old.length > 0 && new.length > 0 && old.data[0] == new.data[0]) {
        old = (struct bytes){old.data + 1, old.length - 1};
        new = (struct bytes){new.data + 1, new.length - 1};
    }
    while (old.length > 0 && new.length > 0 &&
           old.data[old.length - 1] == new.data[new.length - 1]) {
        old.length--;
        new.length--;
    }
    return new;
}

static void explain_miss(struct bytes text, struct bytes old, struct file_answer *answer,
                         struct buffer *nearest)
{
    const struct bytes found = nearest_find(text, old);
    buffer_append(nearest, found.data, found.length);
    encoding_take_lines(ENCODING_UNDECLARED,
                        (struct bytes){text.data, (size_t)(found.data - text.data)}, UINT64_MAX,
                        &answer->line);
    answer->line++;
    answer->status = FILE_NO_MATCH;
    answer->matches = match_find(text, first_line(old));
    answer->space_differs = nearest_differs_in_space(text, old);
    answer->not_utf8 = answer->encoding == ENCODING_UNDECLARED &&
                       (!text_is_valid(text) || memchr(text.data, '\0', text.length) != NULL);
}

static bool mixes_encodings(struct bytes text, const struct edit *edit,
                            const struct matches *matches)
{
    const size_t end = edit->request.replace_all ? text.length : (size_t)matches->end;
    /* A caller that spells out a NUL knows that the file holds them. */
    return (is_among_nuls(text, (size_t)matches->start, end) &&
            memchr(edit->old.data, '\0', edit->old.length) == NULL) ||
           (!name_is_ascii(changed_part(edit->old, edit->new)) && !text_is_valid(text));
}

struct replacing {
    struct match_visitor visitor;
    struct bytes text;
    struct bytes new;
    size_t size_max;
    struct buffer edited;
    size_t copied;
    /* The new text with the line ends that suit every match before `line_end`. */
    struct buffer fitted;
    size_t line_end;
};

static void replace_match(struct match_visitor *visitor, size_t start, size_t end)
{
    struct replacing *const replacing = CONTAINER_OF(visitor, struct replacing, visitor);
    const struct bytes text = replacing->text;
    if (replacing->edited.length > replacing->size_max) {
        return;
    }
    if (start >= replacing->line_end) {
        const char *const newline = memchr(text.data + start, '\n', text.length - start);
        replacing->line_end = newline != NULL ? (size_t)(newline + 1 - text.data) : text.length;
        buffer_cut(&replacing->fitted, 0);
        match_line_ends(&replacing->fitted, replacing->new, text, start);
    }
    buffer_append(&replacing->edited, text.data + replacing->copied, start - replacing->copied);
    buffer_append(&replacing->edited, replacing->fitted.data, replacing->fitted.length);
    replacing->copied = end;
}

bool edit_text(struct buffer *text, const struct edit *edit, size_t size_max,
               struct file_answer *answer, struct buffer *nearest)
{
    const struct bytes before = buffer_bytes(text);
    answer->matches = match_find(before, edit->old);
    if (answer->matches.count == 0) {
        explain_miss(before, edit->old, answer, nearest);
    } else if (answer->matches.count > 1 && !edit->request.replace_all) {
        answer->status = FILE_AMBIGUOUS;
    } else if (answer->encoding == ENCODING_UNDECLARED &&
               mixes_encodings(before, edit, &answer->matches)) {
        answer->status = FILE_ENCODING;
    }
    if (answer->status != FILE_OK) {
        return false;
    }
    struct replacing replacing = {
        .visitor = {replace_match}, .text = before, .new = edit->new, .size_max = size_max};
    if (answer->matches.count == 1) {
        replace_match(&replacing.visitor, (size_t)answer->matches.start,
                      (size_t)answer->matches.end);
    } else {
        answer->matches = match_each(before, edit->old, &replacing.visitor);
    }
    buffer_append(&replacing.edited, before.data + replacing.copied,
                  before.length - replacing.copied);
    buffer_free(&replacing.fitted);
    buffer_free(text);
    *text = replacing.edited;
    return true;
}
