/* Matches text against shell patterns and regular expressions. These are pure functions. */
#ifndef HOST_BASE_TEXT_PATTERN_H
#define HOST_BASE_TEXT_PATTERN_H

#include "runtime/base/buffer.h"

/* Whether `word` fits one of the shell patterns, which are separated by '|'. */
bool pattern_word_matches(struct bytes patterns, const char *word);

/* Whether the POSIX extended expression matches. One that cannot be judged gives `if_unsure`. */
bool pattern_text_matches(const char *expression, const char *text, bool if_unsure);

/* Whether `word` is in `list`, which has a space on both sides of each of its words. */
bool pattern_lists_word(const char *list, struct bytes word);

#endif
