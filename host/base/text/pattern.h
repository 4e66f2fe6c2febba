/* Matches text against shell patterns and regular expressions. These are pure functions. */
#ifndef HOST_BASE_TEXT_PATTERN_H
#define HOST_BASE_TEXT_PATTERN_H

#include "runtime/base/buffer.h"

/* Whether `word` fits one of the shell patterns, which are separated by '|'. */
bool pattern_word_matches(struct bytes patterns, const char *word);

/* Whether the POSIX extended expression matches. One that cannot be judged gives `if_unsure`. */
bool pattern_text_matches(const char *expression, const char *text, bool if_unsure);

#endif
