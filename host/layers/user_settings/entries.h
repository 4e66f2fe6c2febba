/* Splits a settings file into its settings, as text, so that each can be kept or left out without
 * understanding its value. These are pure functions. */
#ifndef HOST_LAYERS_USER_SETTINGS_ENTRIES_H
#define HOST_LAYERS_USER_SETTINGS_ENTRIES_H

#include "runtime/base/buffer.h"

/* The syntaxes differ in where a key ends, and in how a value goes on over several lines. */
enum syntax {
    SYNTAX_OPAQUE, /* The file has no entries. */
    SYNTAX_LINES,  /* Each line stands alone, as in .npmrc. */
    SYNTAX_INI,    /* Python's: a value goes on in lines that are indented further. */
    SYNTAX_TOML,   /* A value goes on until its brackets close. */
    SYNTAX_YAML,   /* An entry is a top-level key with all that is under it. */
};

struct entry {
    char *section; /* In lower case, without brackets or quotes. It is empty at the top. */
    char *key;     /* SECTION.NAME or NAME, in the same form; NULL for a section's header. */
    char *text;    /* Its lines, without comments, each with a newline. */
};

/* A zeroed one is empty. */
struct entries {
    struct entry *items;
    size_t count;
};

/* Accepts a byte order mark and any line ends. */
struct entries entries_split(const char *text, enum syntax syntax);
void entries_free(struct entries *entries);

/* The length of the start of `text` that has none of `stops` outside quotes. */
size_t entries_span(const char *text, const char *stops);

/* The key that `text` starts with, in lower case and without quotes. The caller frees it. */
char *entries_key(const char *text, const char *stops);

/* Brings the user's changes into a file that commands may have changed too. `base` is what was last
 * carried in, `fresh` is what the user has now, and `current` is the file. Gives `fresh` with the
 * settings that commands added or changed, except those that the user has changed since. The caller
 * frees the text. */
char *entries_merge(const char *base, const char *fresh, const char *current, enum syntax syntax);

#endif
