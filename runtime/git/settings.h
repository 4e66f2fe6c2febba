/* Judges and combines git's settings, given as the pairs of config.h. Every function is pure. */
#ifndef RUNTIME_GIT_SETTINGS_H
#define RUNTIME_GIT_SETTINGS_H

#include "runtime/base/buffer.h"

/* Whether the user's git may load this setting whoever wrote it: it names no program, no file to
 * read or write, and no login. Unknown keys are not harmless. */
bool git_setting_is_harmless(const char *key, const char *value);

/* Whether the key makes git read another file of settings. */
bool git_setting_is_include(const char *key);

/* Copies text without the login and the query of each URL in it. The caller frees it. */
char *git_url_without_login(const char *text);

/* Appends the settings to `clean`, less every credential. Returns whether there was one. */
bool git_settings_remove_logins(const struct strings *pairs, struct strings *clean);

/* Appends each key whose values are not the same in both. */
void git_settings_compare(const struct strings *first, const struct strings *second,
                          struct strings *keys);

/* Appends the settings of `pairs` that `other` does not have with the same value. */
void git_settings_subtract(const struct strings *pairs, const struct strings *other,
                           struct strings *rest);

/* Gives each of `keys` in `pairs` the values that it has in `source`, which may be none. */
void git_settings_replace(struct strings *pairs, const struct strings *keys,
                          const struct strings *source);

#endif
