/* The policy files that apply to one root, and the policy that they and this process's demands
 * make together. */
#ifndef HOST_LAYERS_SANDBOX_POLICY_FILES_H
#define HOST_LAYERS_SANDBOX_POLICY_FILES_H

#include "host/layers/sandbox/sandbox.h"
#include "runtime/sandbox/sandbox_spec.h"

struct policy_files {
    /* Each place for the global one, then the projects' from the root upwards, which
     * `file_count` counts. After those come `inner_count` of projects under the root. */
    struct reload_file **files;
    size_t global_count;
    size_t file_count;
    size_t inner_count;
    bool has_inner;   /* They have been looked for. */
    uint64_t version; /* Of the files and the demands, when the policy was made. */
    bool has_policy;  /* False while a file is bad and has no earlier settings. */
    struct policy policy;
};

/* Takes a zeroed one, and reads nothing yet. For "/" there is only the global file. */
void policy_files_open(struct policy_files *policy_files, const char *root);
void policy_files_close(struct policy_files *policy_files);

/* Takes note of what inner_projects_find gave, unless it has done so before. */
void policy_files_add_inner(struct policy_files *policy_files, const struct strings *paths);

/* As reload_read. Call policy_files_update afterwards, which returns whether anything has changed.
 */
bool policy_files_read(struct policy_files *policy_files, struct reload_reader *reader);
bool policy_files_update(struct policy_files *policy_files, const char *root);

/* The global file that is in force, or else the user's, which may not exist. */
const char *policy_files_global_path(const struct policy_files *policy_files);

/* What is wrong with one of the files, or NULL. */
const char *policy_files_problem(const struct policy_files *policy_files);

/* Whether, as last read, the sandbox is on for every root. */
bool policy_files_enables_all(const struct policy_files *policy_files);

/* The files that exist, the global ones and the root's own. The caller frees the list. A missing
 * one above the root is left out, since folders such as /tmp change all the time. */
struct strings policy_files_paths_to_watch(const struct policy_files *policy_files);

/* Has each .sonbal folder that gave policy made again if it is missing, so that it is read-only. */
void policy_files_keep_folders(const struct policy_files *policy_files,
                               struct sandbox_spec *sandbox_spec);

/* Adds the warning of each file for which a trusted copy stands in. */
void policy_files_list_unverified(const struct policy_files *policy_files,
                                  struct strings *warnings);

#endif
