/* The policy files that apply to one root, and the policy that they and this process's demands
 * make together. */
#ifndef HOST_LAYERS_SANDBOX_STACK_H
#define HOST_LAYERS_SANDBOX_STACK_H

#include "host/layers/sandbox/sandbox.h"

struct stack {
    /* Each place for the global one, then the projects' from the root upwards. */
    struct live_file **files;
    size_t global_count;
    size_t file_count;
    uint64_t version; /* Of the files and the demands, when the policy was made. */
    bool has_policy;  /* False while a file is bad and has no earlier settings. */
    struct policy policy;
};

/* Takes a zeroed one, and reads nothing yet. For "/" there is only the global file. */
void stack_open(struct stack *stack, const char *root);
void stack_close(struct stack *stack);

/* As live_read. Call stack_update afterwards, which returns whether anything has changed. */
bool stack_read(struct stack *stack, struct live_reader *reader);
bool stack_update(struct stack *stack, const char *root);

/* What is wrong with one of the files, or NULL. */
const char *stack_problem(const struct stack *stack);

/* Whether, as last read, the sandbox is on for every root. */
bool stack_enables_all(const struct stack *stack);

/* The files that exist, the global ones and the root's own. The caller frees the list. A missing
 * one above the root is left out, since folders such as /tmp change all the time. */
struct strings stack_paths_to_watch(const struct stack *stack);

/* Has each .sonbal folder that gave policy made again if it is missing, so that it is read-only. */
void stack_keep_folders(const struct stack *stack, struct confinement *confinement);

/* Adds the warning of each file for which a trusted copy stands in. */
void stack_list_unverified(const struct stack *stack, struct strings *warnings);

#endif
