/* Words for a file that the project's rules keep from the file tools. */
#ifndef HOST_LAYERS_PROJECT_REFUSAL_H
#define HOST_LAYERS_PROJECT_REFUSAL_H

#include "host/core/work/work.h"

/* For FILE_AGAINST_RULES and FILE_TOO_LARGE. The message names the rule and its file. */
struct result refusal_of_file(const struct work *work, const struct file_answer *answer);

#endif
