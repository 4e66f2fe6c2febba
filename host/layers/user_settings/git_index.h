/* Changes a copy of git's index, in the format of gitformat-index(5). It is a pure function. */
#ifndef HOST_LAYERS_USER_SETTINGS_GIT_INDEX_H
#define HOST_LAYERS_USER_SETTINGS_GIT_INDEX_H

#include "runtime/base/buffer.h"

/* Marks each entry whose path does not start with `prefix` as assumed unchanged, so that git does
 * not take those files for deleted. `hash_size` is that of an object's id. The checksum is left
 * wrong, which only `git fsck` notices. Returns false if the index is damaged or of a version other
 * than 2 to 4. */
bool git_index_assume_unchanged(struct buffer *index, const char *prefix, size_t hash_size);

#endif
