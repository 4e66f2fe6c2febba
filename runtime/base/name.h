/* File names that a model cannot type as they are stored. Every function here is pure. */
#ifndef RUNTIME_BASE_NAME_H
#define RUNTIME_BASE_NAME_H

#include "runtime/base/text.h"

/* Appends a name, with \xNN for its first `forced` bytes and wherever `escape` calls for it. If
 * any byte is escaped then so is each backslash, so that name_unescape gives the name back. */
void name_escape(struct buffer *spelling, struct bytes name, size_t forced,
                 enum text_escape escape);

/* Appends what `spelling` stands for. Returns false unless it has an escape and gives a name that
 * a folder can hold, other than "." and "..". */
bool name_unescape(struct buffer *name, const char *spelling);

/* Whether two names are canonically equivalent in Unicode, as a composed é is to an e with a
 * combining accent. Such names look the same on any screen. */
bool name_is_equivalent(const char *first, const char *second);

/* The name in Normalization Form D, or a plain copy if it is not UTF-8 or is too long for a name.
 * The caller frees it. */
char *name_decompose(const char *name);

bool name_is_ascii(struct bytes name);

#endif
