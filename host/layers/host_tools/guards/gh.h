/* What Sonbal knows of gh's command line. These are pure functions, of the arguments after "gh". */
#ifndef HOST_LAYERS_HOST_TOOLS_GUARDS_GH_H
#define HOST_LAYERS_HOST_TOOLS_GUARDS_GH_H

#include "host/layers/host_tools/guards/verdict.h"
#include "runtime/base/buffer.h"

/* What a flag's value or an operand is. Each is the mark that the table uses for it. */
enum gh_role {
    GH_SWITCH = ' ', /* It takes no value. */
    GH_TEXT = '=',
    GH_FILE = '<',       /* gh reads it. */
    GH_ASSET = '#',      /* The same, and it may end in #LABEL. */
    GH_ATTACHMENT = '&', /* An asset that the body may refer to by its path. */
    GH_LAST_FILE = '$',  /* A file that is the last operand, also if it is the only one. */
    GH_FIELD = '@',      /* KEY=VALUE, or KEY=@FILE. */
    GH_OUTPUT = '>',     /* gh writes it. */
    GH_FOLDER = '/',     /* gh downloads into it. */
    GH_REPOSITORY = '~', /* [HOST/]OWNER/NAME, or an address. */
    GH_SOURCE = '*',     /* A repository that is only read. */
    GH_SELECTOR = '%',   /* A number, a branch, or an address. A flag may list several. */
    GH_WORKTREE = '^',   /* The caller's git makes a worktree there. */
    GH_QUERY = '?',      /* A jq program. */
};

/* What a command changes on GitHub. */
enum gh_effect {
    GH_READS,
    GH_WRITES_REPOSITORY,
    GH_WRITES_ACCOUNT, /* Something that is in no repository, such as a gist. */
};

struct gh_command {
    const char *words; /* Up to three, each as shell patterns separated by '|'. */
    enum gh_effect effect;
    enum verdict_kind kind;
    const char *reason;
    /* Each is a name, its letter after a comma if it has one, and its role unless it is a switch.
     * A '!' in front marks one that can destroy history or give access away, and so always asks.
     * With NULL, the row fits only if nothing follows its words. */
    const char *flags;
    const char *operands; /* Their roles, of which the last repeats. Optional. */
};

/* It ends with a zeroed one. The first that fits counts. */
extern const struct gh_command gh_commands[];

/* A flag or an operand. */
struct gh_item {
    char name[48]; /* The flag's long name; empty for an operand. */
    enum gh_role role;
    size_t index;      /* Which argument holds the value. */
    const char *value; /* It runs to the end of that argument. */
    bool asks;
};

struct gh_line {
    const struct gh_command *command; /* NULL if the table has none that fits. */
    size_t first_word;                /* Where its words start. */
    bool has_unknown_flag;
    struct gh_item *items;
    size_t count;
};

/* The line points into `arguments`. Free it with gh_line_free. */
struct gh_line gh_parse(const struct strings *arguments);
void gh_line_free(struct gh_line *line);

/* The first index from `index` on that is not part of a --repo OWNER/NAME, which is the one flag
 * that may stand before or between a command's words. */
size_t gh_skip_repository(const struct strings *arguments, size_t index);

/* The last item with that name, which is the one that gh obeys, or NULL. */
const struct gh_item *gh_line_find(const struct gh_line *line, const char *name);

/* The part of an item's value that is a path; empty if there is none. */
struct bytes gh_item_path(const struct gh_item *item);

/* Whether that switch is on. One can be turned off again, as in --clobber=false. */
bool gh_line_is_set(const struct gh_line *line, const char *name);

/* Whether the line checks out a branch. */
bool gh_line_checks_out(const struct gh_line *line);

/* `own_host` is GH_HOST, or NULL. */
struct verdict gh_judge(const struct strings *arguments, bool may_check_out, const char *own_host);
void gh_judge_api(const struct gh_line *line, struct verdict *verdict);

/* What a line of `gh api` changes. With GH_WRITES_REPOSITORY, *repository becomes the OWNER/NAME in
 * its path, in lower case and with any placeholders, which the caller frees. */
enum gh_effect gh_api_effect(const struct gh_line *line, char **repository);

/* Whether `host` is github.com, `own_host`, or the API of either. */
bool gh_host_is_trusted(struct bytes host, const char *own_host);

/* Whether a repository's name or address has nothing that would act in a URL or a shell. gh builds
 * the paths of its requests from it as it is, and gives its host to ssh. */
bool gh_repository_is_plain(const char *text);

/* While the arguments start with an alias in `listing`, which `gh alias list` printed, replaces
 * that with what it stands for. One that cannot be expanded stays, and the verdict says why. */
struct verdict gh_expand_aliases(const char *listing, struct strings *arguments);

#endif
