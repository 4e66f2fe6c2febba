/* The settings that sandbox.json can give both in general and for one workspace. */
#ifndef HOST_LAYERS_SANDBOX_SECTION_H
#define HOST_LAYERS_SANDBOX_SECTION_H

#include "host/base/config/document.h"
#include "host/layers/sandbox/policy.h"

/* For all sections of one file together. */
enum { FILE_MATCHES_MAX = 4096, FILE_PATHS_BYTES_MAX = 256 * 1024 };

/* The top of the file, or one entry of `workspaces`. */
struct section {
    char *root; /* NULL for the top; otherwise real, as far as it existed when the file was read. */
    bool missing; /* It did not exist. */
    enum network_access network;
    char *network_source; /* NULL if the section chooses no mode. */
    bool asks_unlisted;
    char *unlisted_source; /* NULL if it has no "unlistedHosts". */
    struct policy_rules rules;
    struct port_list published;
    struct strings shown_secrets;
};

struct section_reader {
    struct document *document;
    size_t matches;
    size_t path_bytes;
};

/* Both return false after recording a fault. The second gives the place of the value among the
 * NULL-terminated `names`, and leaves *choice alone if the key is absent. */
bool section_read(struct section_reader *reader, json_t *object, struct section *section);
bool section_read_choice(struct document *document, const json_t *object, const char *key,
                         const char *const *names, size_t *choice);

/* Returns NULL, or static text that says what is wrong with the rule's `match`, and what to do. */
const char *section_check_match(const struct policy_rule *rule);

/* Returns NULL, or static text that says why the path cannot mean what it seems to. */
const char *section_find_foreign_syntax(const char *path);

void section_free(struct section *section);

#endif
