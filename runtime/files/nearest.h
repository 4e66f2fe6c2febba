/* Helps with an edit whose old text is not in the file. These are pure, and take linear time. */
#ifndef RUNTIME_FILES_NEAREST_H
#define RUNTIME_FILES_NEAREST_H

#include "runtime/base/buffer.h"

/* Whether `text` has `wanted`, if white space is ignored in both. */
bool nearest_differs_in_space(struct bytes text, struct bytes wanted);

/* The few lines of `text` that are most like `wanted`, or nothing if no part is much like it. */
struct bytes nearest_find(struct bytes text, struct bytes wanted);

#endif
