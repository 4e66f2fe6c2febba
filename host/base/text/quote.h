/* Shows a command line to a person. */
#ifndef HOST_BASE_TEXT_QUOTE_H
#define HOST_BASE_TEXT_QUOTE_H

#include "runtime/base/buffer.h"

/* Appends one word so that it cannot be read as another, as two, or as an order to the terminal:
 * as it is if it is plain, and otherwise in double quotes with \", \\ and \xNN. */
void quote_word(struct buffer *output, const char *word);

/* The words, quoted and joined by spaces. The caller frees the text. */
char *quote_words(const struct strings *words);

/* Appends `word` in single quotes, for a command that the user is to paste into a shell. */
void quote_for_shell(struct buffer *output, const char *word);

/* The same, but a word that a shell would not change gets no quotes. */
void quote_if_needed(struct buffer *output, const char *word);

/* Appends a glob pattern that matches only `text`. */
void quote_for_glob(struct buffer *output, const char *text);

#endif
