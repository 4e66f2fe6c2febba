/* The framing of git's protocols: four hexadecimal digits give a
 * packet's length, and 0000 ends a list. All of it blocks. */
#ifndef HOST_LAYERS_HOST_TOOLS_GIT_PACKET_H
#define HOST_LAYERS_HOST_TOOLS_GIT_PACKET_H

#include "runtime/base/buffer.h"

enum { PACKET_LIST_BYTES_MAX = 32 * 1024 * 1024, GIT_SHA1_DIGITS = 40, GIT_SHA256_DIGITS = 64 };

/* Reads one list, and nothing past it. Adds each packet to `lines` as text, without its last
 * newline and with a space for each NUL, and appends the list as it came to `raw`. Returns false at
 * the end of the input, or if the list is malformed or too long. */
bool packet_read_list(int source, struct strings *lines, struct buffer *raw);

/* Reads one list, and writes what its packets hold to `sink` for as long as that takes it. Returns
 * whether the list held anything. */
bool packet_unwrap_list(int source, int sink);

void packet_append(struct buffer *list, const char *format, ...) PRINTF_LIKE(2, 3);

/* Ends the list, writes it to standard output and frees it. */
bool packet_send_list(struct buffer *list);

/* Whether `text` is the whole name of an object. */
bool git_is_object_name(const char *text);

#endif
