/* Replaces the one place in a file that holds some text. */
#include "runtime/files/replace.h"

#include "runtime/base/name.h"
#include "runtime/files/helper.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

static bool load(struct replacement *replacement, const struct file_request *request,
                 struct buffer *raw, struct file_answer *answer)
{
    const uint64_t size = (uint64_t)replacement->old.st_size;
    if (file_fits(request, size, LIMIT_READ, answer) &&
        file_fits(request, size, LIMIT_EDIT, answer)) {
        if (!file_read_at(replacement->file, 0, (size_t)size, raw)) {
            file_fail(answer);
        } else if (raw->length < size) {
            answer->status = FILE_CHANGED;
        }
    }
    return answer->status == FILE_OK;
}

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

static void append_without_space(struct buffer *squeezed, struct bytes text)
{
    char *const room = buffer_reserve(squeezed, text.length);
    size_t length = 0;
    for (size_t index = 0; index < text.length; index++) {
        room[length] = text.data[index];
        length += !isspace((unsigned char)text.data[index]);
    }
    buffer_commit(squeezed, length);
}

static bool matches_but_for_space(struct bytes text, struct bytes old)
{
    struct buffer all = {0};
    struct buffer wanted = {0};
    append_without_space(&all, text);
    append_without_space(&wanted, old);
    const bool found = match_find(buffer_bytes(&all), buffer_bytes(&wanted)).count > 0;
    buffer_free(&all);
    buffer_free(&wanted);
    return found;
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

/* Appends the edited text. Returns false after filling in the answer. */
static bool edit_text(struct bytes text, struct bytes old, struct bytes new, struct buffer *edited,
                      struct file_answer *answer)
{
    const bool undeclared = answer->encoding == ENCODING_UNDECLARED;
    answer->matches = match_find(text, old);
    if (answer->matches.count == 0) {
        answer->status = FILE_NO_MATCH;
        answer->matches = match_find(text, first_line(old));
        answer->space_differs = matches_but_for_space(text, old);
        answer->not_utf8 =
            undeclared && (!text_is_valid(text) || memchr(text.data, '\0', text.length) != NULL);
        return false;
    }
    if (answer->matches.count > 1) {
        answer->status = FILE_AMBIGUOUS;
        return false;
    }
    const size_t start = (size_t)answer->matches.start;
    const size_t end = (size_t)answer->matches.end;
    /* A caller that spells out a NUL knows that the file holds them. */
    if (undeclared &&
        ((is_among_nuls(text, start, end) && memchr(old.data, '\0', old.length) == NULL) ||
         (!name_is_ascii(changed_part(old, new)) && !text_is_valid(text)))) {
        answer->status = FILE_ENCODING;
        return false;
    }
    buffer_append(edited, text.data, start);
    match_line_ends(edited, new, text, start);
    buffer_append(edited, text.data + end, text.length - end);
    return true;
}

/* The same for UTF-16 and UTF-32. Valid text converts there and back without a change. */
static bool edit_wide_text(struct bytes raw, struct bytes old, struct bytes new,
                           struct buffer *edited, struct file_answer *answer)
{
    const struct bytes bom = encodings[answer->encoding].bom;
    const struct bytes body = {raw.data + bom.length, raw.length - bom.length};
    struct buffer before = {0};
    struct buffer after = {0};
    buffer_append(edited, bom.data, bom.length);
    if (!encoding_decode(answer->encoding, body, &before) ||
        (edit_text(buffer_bytes(&before), old, new, &after, answer) &&
         !encoding_encode(answer->encoding, buffer_bytes(&after), edited))) {
        file_fail(answer);
        answer->status = answer->error == EILSEQ ? FILE_ENCODING : answer->status;
    }
    buffer_free(&before);
    buffer_free(&after);
    return answer->status == FILE_OK;
}

static void edit_once(struct replacement *replacement, const struct file_request *request,
                      struct bytes input, struct file_answer *answer)
{
    const struct bytes old = {input.data, (size_t)request->old_length};
    const struct bytes new = {input.data + old.length, input.length - old.length};
    struct buffer raw = {0};
    struct buffer edited = {0};
    if (load(replacement, request, &raw, answer)) {
        answer->encoding = encoding_declared(buffer_bytes(&raw));
        const bool matched = encoding_is_wide(answer->encoding)
                                 ? edit_wide_text(buffer_bytes(&raw), old, new, &edited, answer)
                                 : edit_text(buffer_bytes(&raw), old, new, &edited, answer);
        if (matched && file_fits(request, edited.length, LIMIT_WRITE, answer)) {
            replace_commit(replacement, buffer_bytes(&edited), true, answer);
        }
    }
    buffer_free(&raw);
    buffer_free(&edited);
}

/* Another program wrote between the read and the lease, as a busy one always would. The lease is
 * still held, so a second try can succeed. Without one there is no point in trying again. */
static void edit_again(struct replacement *replacement, const struct file_request *request,
                       struct bytes input, struct file_answer *answer)
{
    struct stat now;
    if (replacement->held && replacement->users == USERS_NONE && !replacement->swapped &&
        !request->check_revision && fstat(replacement->file, &now) == 0 && S_ISREG(now.st_mode)) {
        *answer = (struct file_answer){.mode = now.st_mode};
        replacement->old = now;
        replacement->contended = true;
        edit_once(replacement, request, input, answer);
    }
}

void file_edit(const struct file_call *call, int root, struct file_answer *answer)
{
    struct buffer input = {0};
    if (file_take_input(call, &input, answer)) {
        struct replacement replacement;
        if (replace_begin(&replacement, call, root, false, answer)) {
            edit_once(&replacement, call->request, buffer_bytes(&input), answer);
        }
        if (answer->status == FILE_CHANGED) {
            edit_again(&replacement, call->request, buffer_bytes(&input), answer);
        }
        replace_end(&replacement);
    }
    buffer_free(&input);
}
