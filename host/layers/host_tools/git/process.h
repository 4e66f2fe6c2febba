/* Runs git or a signing program on the host, for a helper or the command line. All of it blocks. */
#ifndef HOST_LAYERS_HOST_TOOLS_GIT_PROCESS_H
#define HOST_LAYERS_HOST_TOOLS_GIT_PROCESS_H

#include "runtime/base/buffer.h"

#include <sys/types.h>

enum { GIT_STATUS_FATAL = 128, GIT_OUTPUT_BYTES_MAX = 128 * 1024 * 1024 };

/* A zeroed one gives no input, and passes both outputs on to ours. */
struct git_streams {
    struct bytes input;
    struct buffer *output; /* Each is appended to. */
    struct buffer *errors;
    bool reads_our_input; /* In place of `input`. */
};

/* Names the git that git_run starts. The text must stay. */
void git_use(const char *path);

/* `arguments` follow the program's name, and end with NULL. Each returns the exit status, which is
 * GIT_STATUS_FATAL after logging if the program did not start or printed too much. */
int git_run(const char *const *arguments, struct git_streams streams);
int git_run_program(const char *path, const char *const *arguments, struct git_streams streams);

/* Adds the lines that git prints. Returns whether it succeeded. Its errors are dropped. */
bool git_lines(const char *const *arguments, struct strings *lines);
bool git_lines_for_input(const char *const *arguments, struct bytes input, struct strings *lines);

/* A git that runs beside us, with pipes for its input and output. Its errors are ours. */
struct git_dialogue {
    pid_t pid; /* 0 if none has started. */
    int input;
    int output;
};

/* Returns false after logging. */
bool git_dialogue_start(const char *const *arguments, struct git_dialogue *dialogue);

/* For a remote helper, as in gitremote-helpers(7): fills the empty `reply`. Returns whether that
 * came whole, with the empty line that ends it. */
bool git_dialogue_ask(const struct git_dialogue *dialogue, struct bytes request,
                      struct buffer *reply);

/* Closes the pipes and waits for it, if it has started. */
void git_dialogue_end(struct git_dialogue *dialogue);

#endif
