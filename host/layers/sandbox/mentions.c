#include "host/layers/sandbox/mentions.h"

#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/task/task.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { ARGUMENT_BYTES_MAX = 8 * 1024 };

static const struct {
    enum mention_context context;
    int number;
    const char *symbol;
} errors[] = {
    {MENTION_ENOENT, ENOENT, "ENOENT"}, {MENTION_EROFS, EROFS, "EROFS"},
    {MENTION_EBUSY, EBUSY, "EBUSY"},    {MENTION_EXDEV, EXDEV, "EXDEV"},
    {MENTION_EPERM, EPERM, "EPERM"},
};

static void add(struct mentions *mentions, const char *text, size_t length, unsigned context)
{
    /* What is left of a URL such as file:///srv/x, and a sentence's full stop. */
    while (length > 1 && text[0] == '/' && text[1] == '/') {
        text++;
        length--;
    }
    length -= length > 2 && text[length - 1] == '.' && strchr("./", text[length - 2]) == NULL;
    if (length == 0 || length >= PATH_MAX || text[0] == '-') {
        return;
    }
    for (size_t index = 0; index < mentions->count; index++) {
        struct mention *const known = &mentions->items[index];
        if (strncmp(known->text, text, length) == 0 && known->text[length] == '\0') {
            known->context |= context;
            return;
        }
    }
    if (mentions->count < MENTIONS_MAX) {
        mentions->items[mentions->count++] =
            (struct mention){text_format("%.*s", (int)length, text), context};
    }
}

/* The length of the quotation mark at `text`, in any of the styles that locales use; or 0. */
static size_t quote_length(const char *text)
{
    static const char *const marks[] = {"'", "\"", "`", "‘", "’",  "“",
                                        "”", "„",  "«", "»", "「", "」"};
    for (size_t index = 0; index < COUNT_OF(marks); index++) {
        if (text_starts_with(text, marks[index])) {
            return strlen(marks[index]);
        }
    }
    return 0;
}

static size_t separator_length(const char *text)
{
    return strchr(" \t\r\n:=,;|&<>()[]", *text) != NULL ? 1 : quote_length(text);
}

static bool changes_its_operands(const char *program, size_t length)
{
    static const char *const names[] = {"chmod", "mkdir", "mv", "rm", "rmdir", "tee", "touch"};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        if (bytes_equal((struct bytes){program, length}, bytes_of_text(names[index]))) {
            return true;
        }
    }
    return false;
}

/* Adds each word, and also each quoted or colon-delimited phrase with a slash, for paths with
 * spaces. With `is_script`, it follows as much of a shell's syntax as the contexts need. */
static void read_words(struct mentions *mentions, const char *text, unsigned context,
                       bool is_script)
{
    unsigned next = is_script ? MENTION_RUN : 0;
    unsigned operands = 0;
    const char *phrase = text;
    const char *assignment_end = text;
    for (const char *at = text;;) {
        size_t length = 0;
        while (at[length] != '\0' && separator_length(at + length) == 0) {
            length++;
        }
        const unsigned here = context | next | operands;
        add(mentions, at, length, here);
        /* A program's name can follow assignments. */
        if (next == MENTION_RUN && at[length] == '=') {
            assignment_end = at + strcspn(at, " \t");
        }
        if (length > 0 && at >= assignment_end) {
            operands |= is_script && changes_its_operands(at, length) ? MENTION_CHANGED : 0;
            next = 0;
        }
        at += length;
        if (*at == '\0' || *at == ':' || quote_length(at) > 0) {
            phrase += strspn(phrase, " ");
            if (phrase < at && memchr(phrase, '/', (size_t)(at - phrase)) != NULL) {
                add(mentions, phrase, (size_t)(at - phrase), here & ~(unsigned)MENTION_RUN);
            }
            phrase = at + (*at != '\0' ? separator_length(at) : 0);
        }
        if (*at == '\0') {
            return;
        }
        if (is_script && strchr(";|&(\n", *at) != NULL) {
            next = MENTION_RUN;
            operands = 0;
        }
        next = is_script && *at == '>' ? MENTION_CHANGED : next;
        at += separator_length(at);
    }
}

void mentions_read_attempts(struct mentions *mentions, const char *lines)
{
    for (size_t length = 0; (length = strcspn(lines, "\n")) > 0 && lines[length] != '\0';
         lines += length + 1) {
        add(mentions, lines + 1, length - 1,
            MENTION_ATTEMPTED | (lines[0] == ATTEMPT_MOVE ? MENTION_PINNED : MENTION_CHANGED));
    }
}

void mentions_read_arguments(struct mentions *mentions, const struct strings *arguments)
{
    const char *const program = path_last_name(arguments->items[0]);
    const unsigned context = changes_its_operands(program, strlen(program)) ? MENTION_CHANGED : 0;
    add(mentions, arguments->items[0], strlen(arguments->items[0]), MENTION_RUN);
    for (size_t index = 1; index < arguments->count && mentions->count < MENTIONS_MAX / 2;
         index++) {
        const char *const option = arguments->items[index - 1];
        const bool is_script = index > 1 && option[0] == '-' && option[strlen(option) - 1] == 'c';
        char *const start = text_format("%.*s", ARGUMENT_BYTES_MAX, arguments->items[index]);
        read_words(mentions, start, context, is_script);
        free(start);
    }
}

/* git's report on a remote that it reached, as it does an absent one with the user's login. */
static bool names_reached_remote(const char *line)
{
    return text_starts_with(line, "To /") || text_starts_with(line, "From /") ||
           text_starts_with(line, "error: failed to push some refs to ");
}

void mentions_read_output(struct mentions *mentions, struct bytes output)
{
    for (size_t end = output.length, start = 0; end > 0; end = start > 0 ? start - 1 : 0) {
        for (start = end; start > 0 && output.data[start - 1] != '\n'; start--) {
        }
        char *const line = text_format("%.*s", (int)(end - start), output.data + start);
        unsigned context = MENTION_IN_OUTPUT;
        for (size_t index = 0; index < COUNT_OF(errors); index++) {
            if (strcasestr(line, strerror(errors[index].number)) != NULL ||
                strstr(line, errors[index].symbol) != NULL) {
                context |= errors[index].context;
            }
        }
        if (!names_reached_remote(line)) {
            read_words(mentions, line, context, false);
        }
        free(line);
    }
}

void mentions_free(struct mentions *mentions)
{
    while (mentions->count > 0) {
        free(mentions->items[--mentions->count].text);
    }
}
