#include "host/base/config/document.h"

#include "host/base/json/value.h"
#include "net/scan.h"
#include "runtime/base/io.h"
#include "runtime/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEPTH_MAX = 64, VALUES_MAX = 100000 };

static const struct place whole_file;

/* The key of a place in a document's `lines`. With `whole`, that of its container's start. */
static char *name_place(struct place place, bool whole)
{
    const void *const container = place.container;
    return whole               ? text_format("%p", container)
           : place.key != NULL ? text_format("%p.%s", container, place.key)
                               : text_format("%p#%zu", container, place.index);
}

/* One pass through the text, which never goes back. */
struct survey {
    json_t *lines;
    const char *at;
    json_int_t line;
};

static json_int_t advance(struct survey *survey, const char *to)
{
    for (; survey->at < to; survey->at++) {
        survey->line += *survey->at == '\n';
    }
    return survey->line;
}

static void note_line(struct survey *survey, struct place place, bool whole)
{
    char *const name = name_place(place, whole);
    json_object_set_new_nocheck(survey->lines, name, json_integer(survey->line));
    free(name);
}

/* jansson keeps members in the order of the text, so the tree and the text are walked together. */
static void note_lines(struct survey *survey, json_t *container, struct bytes text)
{
    struct scan scan;
    if (!scan_enter(&scan, text)) {
        return;
    }
    const json_int_t first_line = advance(survey, text.data);
    note_line(survey, (struct place){.container = container}, true);
    void *member = json_object_iter(container);
    for (size_t index = 0; scan_next(&scan); index++) {
        const struct place place = {container, json_object_iter_key(member), index};
        if (advance(survey, scan.in_object ? scan.key.data : scan.value.data) != first_line) {
            note_line(survey, place, false);
        }
        note_lines(survey,
                   scan.in_object ? json_object_iter_value(member)
                                  : json_array_get(container, index),
                   scan.value);
        member = json_object_iter_next(container, member);
    }
}

static json_int_t line_of(const struct document *document, struct place place, bool whole)
{
    char *const name = name_place(place, whole);
    const json_int_t line = json_integer_value(json_object_get(document->lines, name));
    free(name);
    return line;
}

char *document_locate(const struct document *document, struct place place)
{
    if (place.container != NULL && document->found && json_object_size(document->lines) == 0) {
        struct survey survey = {document->lines, buffer_text(&document->text), 1};
        note_lines(&survey, document->root, buffer_bytes(&document->text));
    }
    json_int_t line = line_of(document, place, false);
    /* A member that is absent, or is on its container's first line, has no entry. */
    line = line > 0 ? line : line_of(document, place, true);
    return line > 0 ? text_format("%s:%" JSON_INTEGER_FORMAT, document->path, line)
                    : memory_copy_text(document->path);
}

bool document_reject(struct document *document, struct place place, const char *format, ...)
{
    if (document->problem == NULL) {
        char *const location = document_locate(document, place);
        struct buffer problem = {0};
        buffer_printf(&problem, "%s: ", location);
        BUFFER_FORMAT_ARGUMENTS(&problem, format);
        document->problem = problem.data;
        free(location);
    }
    return false;
}

static const char *syntax_cure(const json_error_t *error)
{
    switch (json_error_code(error)) {
    case json_error_invalid_utf8:
        return "save the file as UTF-8";
    case json_error_duplicate_key:
        return "keep one of the two";
    case json_error_premature_end_of_input:
        return "the file stops short, so complete it";
    default:
        return "write plain JSON, with straight double quotes and no comment or trailing comma";
    }
}

static bool parse_text(struct document *document)
{
    if (text_starts_with(buffer_text(&document->text), "\xEF\xBB\xBF")) {
        buffer_drop(&document->text, 3);
        document->has_mark = true;
    }
    const struct bytes text = buffer_bytes(&document->text);
    if (memchr(text.data, '\0', text.length) != NULL) {
        return document_reject(document, whole_file,
                               "the file is UTF-16, or is not text; save it as UTF-8");
    }
    if (strspn(text.data, " \t\r\n") == text.length) {
        return document_reject(document, whole_file,
                               "the file is empty; put a JSON object in it, or remove it");
    }
    const struct scan_size size = scan_measure(text);
    if (size.depth > DEPTH_MAX || size.values > VALUES_MAX) {
        return document_reject(document, whole_file,
                               "the file has more than %d levels or %d values; shorten it",
                               DEPTH_MAX, VALUES_MAX);
    }
    json_error_t error;
    json_t *const root =
        json_loadb(text.data, text.length, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    if (root == NULL && json_error_code(&error) == json_error_null_character) {
        document->problem =
            text_format("%s:%d: a string holds \\u0000; remove that", document->path, error.line);
        return false;
    }
    if (root == NULL) {
        /* A value may be a secret, so only a key is quoted. */
        const bool is_key = json_error_code(&error) == json_error_duplicate_key;
        document->problem =
            text_format("%s:%d: %.*s at column %d; %s", document->path, error.line,
                        is_key ? JSON_ERROR_TEXT_LENGTH : value_cause_length(&error), error.text,
                        error.column, syntax_cure(&error));
        return false;
    }
    if (!json_is_object(root)) {
        json_decref(root);
        return document_reject(document, whole_file,
                               "the file is not a JSON object; write it as {\"key\": value}");
    }
    json_decref(document->root);
    document->root = root;
    return true;
}

static struct document empty_document(const char *path)
{
    return (struct document){
        .path = memory_copy_text(path), .root = json_object(), .lines = json_object()};
}

bool document_parse(struct document *document, const char *path, struct bytes contents)
{
    *document = empty_document(path);
    document->found = true;
    buffer_append(&document->text, contents.data, contents.length);
    return parse_text(document);
}

static bool read_text(struct document *document)
{
    if (io_read_file(AT_FDCWD, document->path, 0, DOCUMENT_BYTES_MAX, &document->text)) {
        return true;
    }
    if (errno == EISDIR) {
        return document_reject(document, whole_file,
                               "this is not a regular file; replace it with one, or remove it");
    }
    if (errno == EFBIG) {
        return document_reject(document, whole_file, "the file is over 1 MiB; shorten it");
    }
    if (errno == ENOENT) {
        return document_reject(document, whole_file,
                               "this link leads nowhere; repair it, or remove it");
    }
    return document_reject(document, whole_file,
                           "cannot read the file: %s; make it readable by this user",
                           strerror(errno));
}

bool document_load(struct document *document, const char *path)
{
    *document = empty_document(path);
    document->found = !io_is_missing(path);
    return !document->found || (read_text(document) && parse_text(document));
}

void document_free(struct document *document)
{
    free(document->path);
    free(document->problem);
    buffer_free(&document->text);
    json_decref(document->root);
    json_decref(document->lines);
    *document = (struct document){0};
}

bool document_check_keys(struct document *document, json_t *object, const char *const *keys)
{
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (object, key, value) {
        const char *const *known = keys;
        while (*known != NULL && strcmp(*known, key) != 0) {
            known++;
        }
        if (*known == NULL) {
            struct buffer list = {0};
            for (known = keys; *known != NULL; known++) {
                buffer_printf(&list, "%s%s", known == keys ? "" : ", ", *known);
            }
            document_reject(document, (struct place){object, key, 0},
                            "unknown key \"%s\"; use one of %s", key, buffer_text(&list));
            buffer_free(&list);
            return false;
        }
    }
    return true;
}

/* Returns the letters and digits of `key` in lower case. The caller frees them. */
static char *fold_key(const char *key)
{
    char *const folded = memory_copy_text(key);
    char *end = folded;
    for (; *key != '\0'; key++) {
        if (isalnum((unsigned char)*key)) {
            *end++ = (char)tolower((unsigned char)*key);
        }
    }
    *end = '\0';
    return folded;
}

/* Whether at most `edits` insertions, deletions, substitutions and swaps of neighbours turn one
 * text into the other. */
static bool is_within_edits(const char *one, const char *other, unsigned edits)
{
    while (*one != '\0' && *one == *other) {
        one++;
        other++;
    }
    if (*one == '\0' || *other == '\0') {
        return strlen(one) + strlen(other) <= edits;
    }
    const bool swapped = one[0] == other[1] && one[1] == other[0];
    return edits > 0 && (is_within_edits(one + 1, other, edits - 1) ||
                         is_within_edits(one, other + 1, edits - 1) ||
                         is_within_edits(one + 1, other + 1, edits - 1) ||
                         (swapped && is_within_edits(one + 2, other + 2, edits - 1)));
}

const char *document_similar_key(const char *key, const char *const *keys)
{
    /* Two edits turn a short key into many unrelated words. */
    enum { SHORTENING_MIN = 4, LONG_KEY_MIN = 8 };
    char *const typed = fold_key(key);
    const size_t length = strlen(typed);
    const char *similar = NULL;
    for (; *keys != NULL; keys++) {
        char *const known = fold_key(*keys);
        const bool is_close =
            is_within_edits(typed, known, strlen(known) >= LONG_KEY_MIN ? 2 : 1) ||
            (length >= SHORTENING_MIN && strncmp(typed, known, length) == 0);
        /* Two known keys can be close to each other. */
        if (strcmp(typed, known) == 0 || (similar == NULL && is_close)) {
            similar = *keys;
        }
        free(known);
    }
    free(typed);
    return similar;
}

static bool reject_type(struct document *document, const json_t *object, const char *key,
                        const char *type, const char *example)
{
    return document_reject(document, (struct place){object, key, 0},
                           "\"%s\" is not %s; write it as %s", key, type, example);
}

bool document_boolean(struct document *document, const json_t *object, const char *key, bool *value)
{
    const json_t *const member = json_object_get(object, key);
    if (json_is_boolean(member)) {
        *value = json_is_true(member);
    }
    return member == NULL || json_is_boolean(member) ||
           reject_type(document, object, key, "a boolean", "true or false, without quotes");
}

bool document_integer(struct document *document, const json_t *object, const char *key,
                      int64_t minimum, int64_t maximum, int64_t *value)
{
    const json_t *const member = json_object_get(object, key);
    int64_t number = 0;
    if (member == NULL) {
        return true;
    }
    if (value_integer(member, &number) && number >= minimum && number <= maximum) {
        *value = number;
        return true;
    }
    return document_reject(document, (struct place){object, key, 0},
                           "\"%s\" is not a whole number from %" PRId64 " to %" PRId64
                           "; write one, without quotes",
                           key, minimum, maximum);
}

bool document_text(struct document *document, const json_t *object, const char *key,
                   const char **value)
{
    const json_t *const member = json_object_get(object, key);
    if (json_is_string(member)) {
        *value = json_string_value(member);
    }
    return member == NULL || json_is_string(member) ||
           reject_type(document, object, key, "a string", "\"text in double quotes\"");
}

bool document_object(struct document *document, const json_t *object, const char *key,
                     json_t **value)
{
    json_t *const member = json_object_get(object, key);
    if (json_is_object(member)) {
        *value = member;
    }
    return member == NULL || json_is_object(member) ||
           reject_type(document, object, key, "an object", "{\"name\": value}");
}

bool document_array(struct document *document, const json_t *object, const char *key,
                    json_t **value)
{
    json_t *const member = json_object_get(object, key);
    if (json_is_array(member)) {
        *value = member;
    }
    return member == NULL || json_is_array(member) ||
           reject_type(document, object, key, "a list", "[first, second]");
}

bool document_texts(struct document *document, const json_t *object, const char *key,
                    struct strings *values)
{
    json_t *list = NULL;
    if (!document_array(document, object, key, &list)) {
        return false;
    }
    for (size_t index = 0; index < json_array_size(list); index++) {
        const char *const text = json_string_value(json_array_get(list, index));
        if (text == NULL) {
            return document_reject(document, (struct place){list, NULL, index},
                                   "item %zu of \"%s\" is not a string; put it in double quotes",
                                   index + 1, key);
        }
        strings_add(values, text);
    }
    return true;
}
