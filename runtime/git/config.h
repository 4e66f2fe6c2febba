/* Parses and writes git's configuration files. Running git for this would follow includes into
 * files that a command can write. */
#ifndef RUNTIME_GIT_CONFIG_H
#define RUNTIME_GIT_CONFIG_H

#include "runtime/base/buffer.h"

enum { GIT_CONFIG_BYTES_MAX = 1024 * 1024, GIT_CONFIG_SETTINGS_MAX = 16384 };

/* Appends the regular file at `path` to `text`, and never waits on a FIFO. Returns false if it is
 * missing, unreadable or over GIT_CONFIG_BYTES_MAX. Blocks. */
bool git_config_read(const char *path, struct buffer *text);

/* Appends a key and then its value for each setting, up to the first syntax error, or until `pairs`
 * has GIT_CONFIG_SETTINGS_MAX. A key is SECTION[.SUBSECTION].NAME, with the section and the name in
 * lower case. A key without a value gets "true". Returns whether all of the text was parsed. */
bool git_config_parse(const char *text, struct strings *pairs);

/* The same for the regular file at `path`, which openat opens with `flags` added. Sets errno, to
 * EINVAL after a syntax error. Blocks. */
bool git_config_load(int folder, const char *path, int flags, struct strings *pairs);

/* Appends a file that git reads as those settings. */
void git_config_render(const struct strings *pairs, struct buffer *text);

/* The last value of a key, or NULL. */
const char *git_config_value(const struct strings *pairs, const char *key);

void git_config_add(struct strings *pairs, const char *key, const char *value);

/* If `key` is SECTION.SUBSECTION.NAME, returns the subsection; otherwise one whose data is NULL. */
struct bytes git_config_subsection(const char *key, const char *section, const char *name);

#endif
