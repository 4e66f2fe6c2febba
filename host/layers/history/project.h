/* A project as the history's helper programs are told of it. It is a JSON object:
 *
 *   root, store                       The project's folder, and that of its history.
 *   written                           The record of runtime/sandbox/written.h.
 *   max_bytes, max_file_bytes         As in sonbal.json.
 *   exclude, include                  Lists of rules. A rule is a pattern and then its exceptions.
 *   hidden, read_only, shown          The same, from the sandbox's policy.
 *   file_rules, max_read_bytes        What rules.json lets the file tools read.
 *
 * A path can hold any bytes, so each path and pattern is encoded. */
#ifndef HOST_LAYERS_HISTORY_PROJECT_H
#define HOST_LAYERS_HISTORY_PROJECT_H

#include "runtime/base/buffer.h"

#include <jansson.h>
#include <stdint.h>

/* Returns a new object without the last two members, under the policy that was last read. */
json_t *project_describe(const char *root);

/* The folder of the root's history. The caller frees it. */
char *project_store(const char *root);

/* Each returns a new string, or an array of them, with %XX for % and for each byte beyond ASCII. */
json_t *project_encode(const char *path);
json_t *project_encode_all(const struct strings *paths);

/* The caller frees what these return. Anything but a string gives an empty text. */
char *project_decode(const json_t *value);
struct strings project_decode_all(const json_t *list);

/* An object's member, or 0 if that is no integer. */
int64_t project_number(const json_t *object, const char *key);

#endif
