#include "host/layers/project/refusal.h"

#include "host/layers/project/rules.h"

#include <inttypes.h>

static struct result too_large(const struct work *work, const struct file_answer *answer)
{
    const char *const path = work->arguments.items[0];
    if (answer->limit != LIMIT_READ && answer->limit != LIMIT_WRITE) {
        return result_error("file_too_large",
                            "%s brings this call's files to %" PRIu64
                            " bytes, and an edit takes up to %" PRIu64 "; change it with a command",
                            path, answer->file_size, work->options.file.limits[LIMIT_EDIT]);
    }
    const bool reading = answer->limit == LIMIT_READ;
    return result_error("file_too_large",
                        "%s %s %" PRIu64 " bytes, and limits.%s (%s/" RULES_FILE ") is %" PRIu64
                        "; use a command, or ask the user to raise it",
                        path, reading ? "has" : "would have", answer->file_size,
                        rules_limit_keys[reading ? RULES_READ_BYTES : RULES_WRITE_BYTES].name,
                        work->root, work->options.file.limits[answer->limit]);
}

struct result refusal_of_file(const struct work *work, const struct file_answer *answer)
{
    if (answer->status == FILE_TOO_LARGE) {
        return too_large(work, answer);
    }
    const char *cause = "has a secret's name or is one that the sandbox hides. A built-in rule "
                        "refuses it, and cannot be lifted";
    const char *cure = "ask the user for what you need from it";
    if (answer->verdict == FILE_VERDICT_PROTECTED) {
        cause = "is in .git or .sonbal. A built-in rule refuses writes there, and cannot be lifted";
        cure = "use git itself, or ask the user to make the change";
    } else if (answer->verdict == FILE_VERDICT_DOTFILE) {
        cause = "is a dotfile that is not in files.allowed_names";
        cure = "ask the user to add its name, or to run `sonbal init --shell`";
    } else if (answer->verdict == FILE_VERDICT_EXTENSION) {
        cause = "is in neither files.allowed_extensions nor files.allowed_names";
        cure = "ask the user to add it, or to run `sonbal init --shell`";
    }
    return result_error(
        "path_refused", "%s %s%s in %s/" RULES_FILE "; %s", work->arguments.items[0],
        answer->through_link ? "links to a file that " : "", cause, work->root, cure);
}
