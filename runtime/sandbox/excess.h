/* Keeps a command from locking later ones out by making more files that fit a deny rule than there
 * can be mounts.
 *
 * A file that appears while a command runs is open to that command. So once there are too many,
 * those that appeared then are left uncovered, which reveals nothing new. Whatever the last command
 * found protected stays so under any name, and so does whatever has changed since that command
 * ended.
 *
 * While files are left out, this knowledge is saved beside the root's private home, for the next
 * server. The file has the line "sonbal-excess 1 RULES TIME", and then paths that each end with
 * NUL, and in the same way DEVICE:INODE for each of them and for each writable folder. RULES is a
 * hash of the rules that it holds for, and TIME is in nanoseconds since 1970. */
#ifndef RUNTIME_SANDBOX_EXCESS_H
#define RUNTIME_SANDBOX_EXCESS_H

#include "runtime/sandbox/resolve.h"
#include "runtime/sandbox/sandbox_spec.h"

/* Call it first. Returns the clock, which is a file in memory, or -1. */
int excess_open(void);

/* Notes that a command may have changed files up to now. Any process with the clock may call it. */
void excess_note_command(int clock);

/* The same in the launcher, for a command whose process 1 could not. */
void excess_note_killed_command(void);

/* Whether a command is running now, and so sees whatever has appeared since it started. */
void excess_set_running(bool running);

/* Prepares excess_history_of for a plan that has too many mounts. Only paths under `writable` can
 * be a command's doing, and that list must last. Returns false if nothing is known under these
 * rules.
 */
bool excess_recall(const char *path, const struct sandbox_spec *sandbox_spec,
                   const struct strings *writable);
enum path_history excess_history_of(const char *path);

/* Takes the paths that a finished plan protects. Saves them at `path` if it left any out. */
void excess_remember(const char *path, const struct sandbox_spec *sandbox_spec,
                     struct strings protected, const struct strings *writable, bool left_out);

#endif
