#include "host/layers/user_settings/entries.h"

#include "runtime/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The merge compares each entry with every other, and commands can fill the file. */
enum { MERGED_ENTRIES_MAX = 4096 };

size_t entries_span(const char *text, const char *stops)
{
    char quote = '\0';
    size_t length = 0;
    for (; text[length] != '\0' && (quote != '\0' || !strchr(stops, text[length])); length++) {
        if (quote == '"' && text[length] == '\\' && text[length + 1] != '\0') {
            length++;
        } else if (text[length] == quote) {
            quote = '\0';
        } else if (quote == '\0' && strchr("\"'", text[length]) != NULL) {
            quote = text[length];
        }
    }
    return length;
}

char *entries_key(const char *text, const char *stops)
{
    struct buffer key = {0};
    text += strspn(text, " \t\n[");
    const size_t length = entries_span(text, stops);
    for (size_t index = 0; index < length; index++) {
        if (strchr("\"' \t\n[]", text[index]) == NULL) {
            buffer_printf(&key, "%c", tolower((unsigned char)text[index]));
        }
    }
    return buffer_finish(&key);
}

static void cut_comment(char *line, enum syntax syntax)
{
    const char *const marks = syntax == SYNTAX_LINES || syntax == SYNTAX_INI ? "#;" : "#";
    size_t end = entries_span(line, marks);
    while (syntax != SYNTAX_TOML && end > 0 && line[end] != '\0' &&
           !isblank((unsigned char)line[end - 1])) {
        end += 1 + entries_span(line + end + 1, marks);
    }
    while (end > 0 && isblank((unsigned char)line[end - 1])) {
        end--;
    }
    line[end] = '\0';
}

static int count_open_brackets(const char *line)
{
    int open = 0;
    for (line += entries_span(line, "[]{}"); *line != '\0'; line += entries_span(line, "[]{}")) {
        open += strchr("[{", *line++) != NULL ? 1 : -1;
    }
    return open;
}

static bool continues(const char *first, const char *line, enum syntax syntax)
{
    const size_t indent = strspn(line, " \t");
    return first[0] != '\0' && (syntax == SYNTAX_INI || syntax == SYNTAX_YAML) &&
           (indent > strspn(first, " \t") ||
            (syntax == SYNTAX_YAML && strchr("-]}", line[indent]) != NULL));
}

static void add(struct entries *entries, const char *section, char *key, char *text)
{
    entries->items = memory_resize(entries->items, (entries->count + 1) * sizeof *entries->items);
    entries->items[entries->count++] = (struct entry){memory_copy_text(section), key, text};
}

static void finish_setting(struct entries *entries, struct buffer *text, enum syntax syntax)
{
    static const char *const key_ends[] = {
        [SYNTAX_LINES] = "= \t", [SYNTAX_INI] = "=:", [SYNTAX_TOML] = "=", [SYNTAX_YAML] = ":"};
    if (text->length > 0) {
        const char *const section =
            entries->count ? entries->items[entries->count - 1].section : "";
        char *const name = entries_key(text->data, key_ends[syntax]);
        add(entries, section, text_format("%s%s%s", section, section[0] != '\0' ? "." : "", name),
            memory_copy_text(text->data));
        free(name);
        buffer_free(text);
    }
}

struct entries entries_split(const char *text, enum syntax syntax)
{
    struct entries entries = {0};
    char *const copy = memory_copy_text(text + (text_starts_with(text, "\xEF\xBB\xBF") ? 3 : 0));
    char *rest = copy;
    struct buffer setting = {0};
    int open = 0;
    for (char *line = NULL; syntax != SYNTAX_OPAQUE && (line = strsep(&rest, "\r\n")) != NULL;) {
        cut_comment(line, syntax);
        if (line[0] == '\0' || strcmp(line, "---") == 0) {
            continue;
        }
        if (open <= 0 && !continues(buffer_text(&setting), line, syntax)) {
            finish_setting(&entries, &setting, syntax);
            open = 0;
        }
        if (setting.length == 0 && syntax != SYNTAX_YAML && line[strspn(line, " \t")] == '[') {
            char *const section = entries_key(line, "]");
            add(&entries, section, NULL, text_format("%s\n", line));
            free(section);
        } else {
            buffer_printf(&setting, "%s\n", line);
            open += syntax == SYNTAX_TOML ? count_open_brackets(line) : 0;
        }
    }
    finish_setting(&entries, &setting, syntax);
    free(copy);
    return entries;
}

void entries_free(struct entries *entries)
{
    for (size_t index = 0; index < entries->count; index++) {
        free(entries->items[index].section);
        free(entries->items[index].key);
        free(entries->items[index].text);
    }
    free(entries->items);
    *entries = (struct entries){0};
}

/* Whether `entries` has the setting's key, and with `exactly` also its value. */
static bool has(const struct entries *entries, const struct entry *setting, bool exactly)
{
    for (size_t index = 0; index < entries->count; index++) {
        const struct entry *const each = &entries->items[index];
        if (each->key != NULL && strcmp(each->key, setting->key) == 0 &&
            (!exactly || strcmp(each->text, setting->text) == 0)) {
            return true;
        }
    }
    return false;
}

/* The headers of `entries`, and those of its settings that `other` does not have. */
static struct entries subtract(const struct entries *entries, const struct entries *other,
                               bool exactly)
{
    struct entries left = {0};
    for (size_t index = 0; index < entries->count; index++) {
        const struct entry *const each = &entries->items[index];
        if (each->key == NULL || !has(other, each, exactly)) {
            add(&left, each->section, each->key != NULL ? memory_copy_text(each->key) : NULL,
                memory_copy_text(each->text));
        }
    }
    return left;
}

static bool has_section(const struct entries *entries, size_t start, const char *section)
{
    while (start < entries->count && strcmp(entries->items[start].section, section) != 0) {
        start++;
    }
    return start < entries->count;
}

static void append_section(struct buffer *text, const struct entries *entries, const char *section)
{
    for (size_t index = 0; index < entries->count; index++) {
        const struct entry *const each = &entries->items[index];
        if (each->key != NULL && strcmp(each->section, section) == 0) {
            buffer_append_text(text, each->text);
        }
    }
}

/* TOML and Python allow a section only once, so the commands' settings join the user's sections. */
static char *join(const struct entries *users, const struct entries *own,
                  const struct entries *current)
{
    struct buffer text = {0};
    if (!has_section(users, 0, "")) {
        append_section(&text, own, "");
    }
    for (size_t index = 0; index < users->count; index++) {
        const struct entry *const each = &users->items[index];
        if (each->key == NULL || !has(own, each, false) || has(current, each, true)) {
            buffer_append_text(&text, each->text);
        }
        if (!has_section(users, index + 1, each->section)) {
            append_section(&text, own, each->section);
        }
    }
    const char *header = "";
    for (size_t index = 0; index < own->count; index++) {
        const struct entry *const each = &own->items[index];
        if (each->key == NULL) {
            header = each->text;
        } else if (each->section[0] != '\0' && !has_section(users, 0, each->section)) {
            buffer_printf(&text, "%s%s", header, each->text);
            header = "";
        }
    }
    return buffer_finish(&text);
}

char *entries_merge(const char *base, const char *fresh, const char *current, enum syntax syntax)
{
    struct entries before = entries_split(base, syntax);
    struct entries users = entries_split(fresh, syntax);
    struct entries found = entries_split(current, syntax);
    if (found.count + users.count > MERGED_ENTRIES_MAX) {
        entries_free(&found);
    }
    struct entries changed_by_user = found.count > 0 ? subtract(&users, &before, true) : found;
    struct entries changed_by_commands = subtract(&found, &before, true);
    struct entries own = subtract(&changed_by_commands, &changed_by_user, false);
    char *const merged = found.count > 0 ? join(&users, &own, &found) : memory_copy_text(fresh);
    struct entries *const all[] = {&before, &users, &found, &changed_by_user, &changed_by_commands,
                                   &own};
    for (size_t index = 0; index < COUNT_OF(all); index++) {
        entries_free(all[index]);
    }
    return merged;
}
