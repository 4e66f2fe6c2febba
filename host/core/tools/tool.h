/* A tool: one description, from which come both the schema that a client sees and the check that
 * its arguments get. */
#ifndef HOST_CORE_TOOLS_TOOL_H
#define HOST_CORE_TOOLS_TOOL_H

#include "host/core/work/budget.h"
#include "host/core/work/origin.h"

enum parameter_type {
    PARAMETER_TEXT,    /* A string without NUL, of `minimum` to `maximum` bytes. */
    PARAMETER_DATA,    /* The same, but it may hold NUL. */
    PARAMETER_INTEGER, /* From `minimum` to `maximum`. */
    PARAMETER_CHOICE,  /* One of `choices`; the first if absent. */
    PARAMETER_ARGV,    /* 1 to ARGV_COUNT_MAX strings without NUL, `maximum` bytes in all. */
    PARAMETER_BOOLEAN, /* False if absent. */
    PARAMETER_OBJECTS, /* 1 to `maximum` objects, each with `members`; see call_item. */
};

enum { ARGV_COUNT_MAX = 4096, PATH_BYTES_MAX = 4096, HANDLE_BYTES_MAX = 256 };

/* The largest integer that every JSON reader keeps exactly. As a maximum it is not shown. */
#define INTEGER_MAX INT64_C(9007199254740991)

enum presence { PRESENCE_OPTIONAL, PRESENCE_REQUIRED, PRESENCE_REQUIRED_UNLESS_LOCKED };

struct parameter {
    const char *name;
    const char *description;        /* NULL if the name says it all. */
    const char *locked_description; /* If not NULL, it is used in a locked workspace. */
    const char *cure; /* Optional. What to do if it is missing, or is too large an integer. */
    enum parameter_type type;
    enum presence presence;
    int64_t minimum;
    int64_t maximum;
    int64_t fallback;           /* An absent integer's value; shown unless it is out of range. */
    const char *const *choices; /* Ends with NULL. */
    /* This integer is a size in bytes. A call that asks for more than result_budget with it has no
     * budget. A size that is `per_stream` asks for that much of both stdout and stderr. */
    bool sets_size;
    bool per_stream;
    /* In a locked workspace, a tool that has this or a size answers briefly unless it is given. */
    bool asks_for_more;
    const struct parameter *const *members; /* Ends with NULL. */
};

enum field_type { FIELD_ANY, FIELD_TEXT, FIELD_INTEGER, FIELD_BOOLEAN, FIELD_OBJECT };

/* A member of a result. A table of them ends with an entry that has no name, and goes on in that
 * entry's `members` if it has any. */
struct field {
    const char *name;
    enum field_type type;
    bool is_list;                /* It is an array, and the rest describes each item. */
    const struct field *members; /* Optional, for an object. */
    const char *const *choices;  /* Optional, for text. Ends with NULL. */
};

enum tool_effect { TOOL_READS, TOOL_ADDS, TOOL_DESTROYS, TOOL_RUNS_ANYTHING };

struct call;

struct tool {
    const char *name;
    const char *title;
    const char *description;
    const char *locked_description; /* If not NULL, it is used in a locked workspace. */
    enum tool_effect effect;
    const struct parameter *const *parameters; /* Ends with NULL. */
    const struct field *fields; /* Besides `status`, `message` and `notes`; NULL for none. */
    bool has_no_fields;         /* It has no output schema, and its results are content alone. */
    /* Gets checked arguments. Ends with call_finish, or with call_defer and later call_finish. */
    void (*handle)(struct call *call);
};

/* Embedded in what a tool keeps while a call waits. */
struct pending {
    /* Nobody wants the answer. Call call_finish all the same, now or once its processes are gone.
     */
    void (*cancel)(struct pending *pending);
};

/* Embedded in the request that made it. */
struct call {
    const struct tool *tool;
    json_t *arguments; /* NULL or an object, until `handle` returns. */
    struct origin origin;
    /* On io_now_ms's clock, when the transport gives up on the answer; 0 for never. A tool that
     * waits ends its wait in time to answer with what it has. */
    uint64_t deadline_ms;
    size_t budget; /* call_start sets it; tools read it through call_budget. */
    bool is_brief; /* The budget is the small one of a call that did not ask for more. */
    struct pending *pending;
    /* A tool that waits for work sets its serial number here. A question for the user that the work
     * raises can then reach this call's client. */
    uint64_t topic;
    /* Optional. Whether a large answer should wait, because the client is not reading. */
    bool (*is_paused)(const struct call *call);
    void (*on_finished)(struct call *call, const struct result *result);
};

/* Lists more tools after the seven. `list` ends with NULL. Call it before the first message is
 * served. An entry with the name of a listed tool extends that tool: its parameters replace those
 * of the same names or follow them, and its other members apply unless they are NULL. */
void tools_add(const struct tool *const *list);

/* The JSON array for tools/list. It stays valid. */
struct bytes tools_list(void);

const struct tool *tools_find(const char *name);

bool parameter_is_required(const struct parameter *parameter);

/* Checks the arguments, and hands the call to its tool. First, an optional argument that is empty
 * is removed, and a string that is the JSON text of the declared type is replaced by its value. */
void call_start(struct call *call);

void call_defer(struct call *call, struct pending *pending);

/* For a tool that acts without starting work: the fence. Returns false after answering the call. */
bool call_passes_fence(struct call *call);

/* How long from now a tool may wait and still have its answer delivered before the call's deadline;
 * UINT64_MAX if there is no deadline. */
uint64_t call_time_left_ms(const struct call *call);

/* For budget_fit: the call's budget, which is small while many replies are unread. */
size_t call_budget(const struct call *call);

/* Answers within the call's budget, and frees the result. The call is not valid afterwards. */
void call_finish(struct call *call, struct result result);

/* An argument's value. call_text gives NULL if it is absent, and call_choice gives an index. */
const char *call_text(const struct call *call, const struct parameter *parameter);
struct bytes call_data(const struct call *call, const struct parameter *parameter);
uint64_t call_integer(const struct call *call, const struct parameter *parameter);
size_t call_choice(const struct call *call, const struct parameter *parameter);
void call_argv(const struct call *call, const struct parameter *parameter, struct strings *argv);
bool call_boolean(const struct call *call, const struct parameter *parameter);
bool call_has(const struct call *call, const struct parameter *parameter);

/* For PARAMETER_OBJECTS: how many there are, and one of them as a call that serves only to read its
 * members with the functions above. */
size_t call_count(const struct call *call, const struct parameter *parameter);
struct call call_item(const struct call *call, const struct parameter *parameter, size_t index);

#endif
