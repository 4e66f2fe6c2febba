/* Whether a file is private enough to hold a key or a token. */
#ifndef SONBAL_NET_KEY_FILE_H
#define SONBAL_NET_KEY_FILE_H

#include <sys/stat.h>

/* Returns NULL, or words that go after the file's name: "can be read by other users".
 *
 * As with ssh, neither the group nor others may have access. The exception is that the group may
 * read a file of root's when this process is not root, because that is how systemd's credentials
 * and Debian's ssl-cert group hand a key to a service. A pipe or a deleted file always passes. */
const char *net_key_file_problem(const struct stat *status);

/* What to do about any such problem. */
extern const char net_key_file_cure[];

#endif
