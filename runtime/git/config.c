#include "runtime/git/config.h"

#include "runtime/base/io.h"
#include "runtime/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

static const char blanks[] = " \t\r";

bool git_config_read(const char *path, struct buffer *text)
{
    return io_read_file(AT_FDCWD, path, 0, GIT_CONFIG_BYTES_MAX, text);
}

/* Each reader returns where it stopped, or NULL after a syntax error. */
static const char *read_name(const char *cursor, struct buffer *name)
{
    for (; isalnum((unsigned char)*cursor) || *cursor == '-' || *cursor == '.'; cursor++) {
        buffer_printf(name, "%c", tolower((unsigned char)*cursor));
    }
    return cursor + strspn(cursor, blanks);
}

static const char *read_section(const char *cursor, struct buffer *section)
{
    buffer_free(section);
    cursor = read_name(cursor, section);
    if (*cursor == '"') {
        buffer_append_text(section, ".");
        for (cursor++; *cursor != '"'; cursor++) {
            cursor += *cursor == '\\';
            if (*cursor == '\0' || *cursor == '\n') {
                return NULL;
            }
            buffer_append(section, cursor, 1);
        }
        cursor++;
    }
    return *cursor == ']' ? cursor + 1 : NULL;
}

static const char *read_value(const char *cursor, struct buffer *value)
{
    static const char escapes[] = "ntb\"\\";
    static const char meanings[] = "\n\t\b\"\\";
    bool quoted = false;
    size_t spaces = 0; /* Those outside quotes count only if more of the value follows. */
    for (; *cursor != '\0' && *cursor != '\n' && (quoted || !strchr("#;", *cursor)); cursor++) {
        if (!quoted && strchr(blanks, *cursor) != NULL) {
            spaces += value->length > 0;
            continue;
        }
        buffer_printf(value, "%*s", (int)spaces, "");
        spaces = 0;
        if (*cursor == '"') {
            quoted = !quoted;
        } else if (*cursor != '\\') {
            buffer_append(value, cursor, 1);
        } else if (text_starts_with(cursor, "\\\n") || text_starts_with(cursor, "\\\r\n")) {
            cursor = strchr(cursor, '\n');
        } else if (cursor[1] != '\0') {
            const char *const escape = strchr(escapes, *++cursor);
            if (escape == NULL) {
                return NULL;
            }
            buffer_append(value, &meanings[escape - escapes], 1);
        }
    }
    return quoted ? NULL : cursor;
}

static const char *read_setting(const char *cursor, const char *section, struct strings *pairs)
{
    struct buffer name = {0};
    struct buffer value = {0};
    cursor = read_name(cursor, &name);
    if (strchr(buffer_text(&name), '.') != NULL) {
        cursor = NULL; /* git allows one only in a section's name. */
    } else if (*cursor == '=') {
        cursor = read_value(cursor + 1, &value);
    } else {
        buffer_append_text(&value, "true");
    }
    if (cursor != NULL) {
        strings_take(pairs, text_format("%s.%s", section, buffer_text(&name)));
        strings_add(pairs, buffer_text(&value));
    }
    buffer_free(&name);
    buffer_free(&value);
    return cursor;
}

bool git_config_parse(const char *text, struct strings *pairs)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    enum { SECTION_BYTES_MAX = 1024 }; /* Every key holds a copy of its section. */
    struct buffer section = {0};
    const char *cursor = text + (text_starts_with(text, byte_order_mark) ? 3 : 0);
    while (cursor != NULL && *cursor != '\0' && section.length <= SECTION_BYTES_MAX &&
           pairs->count < 2 * (size_t)GIT_CONFIG_SETTINGS_MAX) {
        if (isspace((unsigned char)*cursor)) {
            cursor++;
        } else if (*cursor == '#' || *cursor == ';') {
            cursor += strcspn(cursor, "\n");
        } else if (*cursor == '[') {
            cursor = read_section(cursor + 1, &section);
        } else {
            cursor = isalpha((unsigned char)*cursor)
                         ? read_setting(cursor, buffer_text(&section), pairs)
                         : NULL;
        }
    }
    buffer_free(&section);
    return cursor != NULL && *cursor == '\0';
}

bool git_config_load(int folder, const char *path, int flags, struct strings *pairs)
{
    struct buffer text = {0};
    bool loaded = io_read_file(folder, path, flags, GIT_CONFIG_BYTES_MAX, &text);
    if (loaded && !git_config_parse(buffer_text(&text), pairs)) {
        loaded = false;
        errno = EINVAL;
    }
    buffer_free(&text);
    return loaded;
}

static void append_quoted(struct buffer *text, struct bytes value, bool is_subsection)
{
    buffer_append_text(text, "\"");
    for (size_t index = 0; index < value.length; index++) {
        const char next = value.data[index];
        if (next == '\n' && !is_subsection) {
            buffer_append_text(text, "\\n");
        } else {
            buffer_printf(text, "%s%c", next == '"' || next == '\\' ? "\\" : "", next);
        }
    }
    buffer_append_text(text, "\"");
}

void git_config_render(const struct strings *pairs, struct buffer *text)
{
    struct bytes previous = {"", 0};
    for (size_t index = 0; index < pairs->count; index += 2) {
        const char *const key = pairs->items[index];
        const char *const value = pairs->items[index + 1];
        const char *const first = strchr(key, '.');
        const char *const last = strrchr(key, '.');
        const struct bytes section = {key, (size_t)(last - key)};
        if (!bytes_equal(section, previous)) {
            buffer_printf(text, "[%.*s%s", (int)(first - key), key, first != last ? " " : "");
            if (first != last) {
                append_quoted(text, (struct bytes){first + 1, (size_t)(last - first - 1)}, true);
            }
            buffer_append_text(text, "]\n");
        }
        previous = section;
        buffer_printf(text, "\t%s = ", last + 1);
        if (strpbrk(value, " \t\r\n\v\f#;\"\\") != NULL) {
            append_quoted(text, bytes_of_text(value), false);
        } else {
            buffer_append_text(text, value);
        }
        buffer_append_text(text, "\n");
    }
}

const char *git_config_value(const struct strings *pairs, const char *key)
{
    const char *value = NULL;
    for (size_t index = 0; index < pairs->count; index += 2) {
        value = strcmp(pairs->items[index], key) == 0 ? pairs->items[index + 1] : value;
    }
    return value;
}

void git_config_add(struct strings *pairs, const char *key, const char *value)
{
    strings_add(pairs, key);
    strings_add(pairs, value);
}

struct bytes git_config_subsection(const char *key, const char *section, const char *name)
{
    const char *const first = strchr(key, '.');
    const char *const last = strrchr(key, '.');
    const bool fits = first != last && text_starts_with(key, section) &&
                      key + strlen(section) == first && strcmp(last + 1, name) == 0;
    return fits ? (struct bytes){first + 1, (size_t)(last - first - 1)} : (struct bytes){0};
}
