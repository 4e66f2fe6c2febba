#include "host/core/tools/file.h"

#include "host/base/config/folders.h"
#include "host/core/tools/launch.h"
#include "host/core/work/budget.h"
#include "host/core/work/ending.h"
#include "runtime/base/name.h"
#include "runtime/files/ahead.h"
#include "runtime/files/helper.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HELPER_MS = 10 * 1000, REVISION_DIGITS = 16 };

const struct parameter parameter_path = {
    .name = "path",
    .description = "Relative to the workspace's root.",
    .locked_description = "",
    .presence = PRESENCE_REQUIRED,
    .minimum = 1,
    .maximum = PATH_BYTES_MAX,
};

const struct parameter parameter_expected_revision = {
    .name = "expected_revision",
    .description = "A revision from an earlier result; fails if the file has changed since.",
    .locked_description = "Fail unless the file has this revision.",
    .minimum = 1,
    .maximum = HANDLE_BYTES_MAX,
};

struct file_run {
    struct work_observer observer;
    struct pending pending;
    struct call *call;
    struct work *work;
    file_answer_fn *describe;
    char *listing; /* A listing's path as it was given, which is its key in ahead.h; or NULL. */
    struct budget_draft draft;
    struct file_answer answer;
    struct bytes content;
};

const char *file_set_revision(struct result *result, uint64_t revision)
{
    json_t *const text = json_sprintf("r%0*" PRIx64, REVISION_DIGITS, revision);
    result_set(result, "revision", text);
    return json_string_value(text);
}

uint64_t file_expected_revision(const struct call *call)
{
    const char *const text = call_text(call, &parameter_expected_revision);
    const bool shaped = text != NULL && text[0] == 'r' && strlen(text + 1) == REVISION_DIGITS &&
                        strspn(text + 1, "0123456789abcdef") == REVISION_DIGITS;
    return shaped ? strtoull(text + 1, NULL, 16) : 0;
}

/* A bare "~" is an entry's name, since the home folder is no file to read or write. */
char *file_path(const struct call *call, enum file_operation operation)
{
    const char *const given = call_text(call, &parameter_path);
    const char *const path = given != NULL && given[0] != '\0' ? given : ".";
    return operation != FILE_LIST && strcmp(path, "~") == 0 ? memory_copy_text(path)
                                                            : folders_expand(path);
}

struct work *file_create(const struct call *call, enum file_operation operation,
                         size_t content_limit)
{
    struct work *const work = work_create(call->tool->name);
    work->options.kind = TASK_FILE;
    work->options.timeout_ms = HELPER_MS;
    work->options.file.operation = operation;
    work->options.file.check_revision = call_has(call, &parameter_expected_revision);
    work->options.file.expected_revision = file_expected_revision(call);
    work->captures[STREAM_OUTPUT].head_limit = sizeof(struct file_answer) + content_limit;
    strings_take(&work->arguments, file_path(call, operation));
    return work;
}

static const char *failed_status(const struct work *work)
{
    return work_only_reads(work) ? "read_failed" : "write_failed";
}

static struct result mismatch(const char *path, const struct file_answer *answer)
{
    struct result result =
        result_error("revision_mismatch",
                     "%s has changed since expected_revision; read it again without that", path);
    file_set_revision(&result, answer->revision);
    return result;
}

void file_note_inode(struct result *result, const struct file_answer *answer)
{
    const char *const watchers = "a program that watches the file may miss this change";
    switch (answer->inode) {
    case INODE_NEW_FOR_LINKS:
        result_note(result, "The file had other hard links, which keep the old content; %s.",
                    watchers);
        break;
    case INODE_NEW_FOR_READERS:
        result_note(result, "A running program has the file open, and keeps the old content; %s.",
                    watchers);
        break;
    case INODE_NEW:
        result_note(result, "The file system could not keep the file's inode; %s.", watchers);
        break;
    case INODE_NEW_BARE:
        result_note(result, "The disk failed part of the way. The new content is whole, but the "
                            "file's owner, access list or attributes were lost; tell the user.");
        break;
    default:
        break;
    }
}

/* The stored name is also given in escapes, since a model may be unable to type the difference. */
static struct result other_spelling(const struct work *work, const struct file_answer *answer)
{
    const bool writing = work->options.file.operation == FILE_WRITE;
    struct buffer typed = {0};
    for (const char *byte = answer->name; *byte != '\0'; byte++) {
        const struct bytes one = {byte, 1};
        name_escape(&typed, one, *byte == '\\', TEXT_ESCAPE_CONTROLS);
    }
    struct result result = result_error(
        writing ? "path_refused" : "not_found",
        "%s %s: the name is stored as %s, which looks the same but is in another Unicode form; "
        "use that name, which you can also spell %s",
        work->arguments.items[0], writing ? "would make a twin" : "does not exist", answer->name,
        buffer_text(&typed));
    buffer_free(&typed);
    return result;
}

struct result file_failure(const struct work *work, const struct file_answer *answer)
{
    const char *const path = work->arguments.items[0];
    switch (answer->status) {
    case FILE_ROOT_REPLACED:
        return ending_result(
            &(struct work){.root = work->root, .ending.kind = ENDING_ROOT_REPLACED});
    case FILE_PATH_REFUSED:
        if (answer->verdict == FILE_VERDICT_SECRET) {
            return result_error(
                "path_refused",
                "%s is or links to a file that the sandbox hides, by the built-in rule for "
                "secrets or by a deny rule; ask the user for what you need from it",
                path);
        }
        return result_error("path_refused", "%s %s; give a path that stays inside %s", path,
                            answer->error == EXDEV   ? "leaves the workspace, or passes through a "
                                                       "link that leaves it"
                            : answer->error == ELOOP ? "passes through too many links"
                                                     : "is too long",
                            work->root);
    case FILE_NOT_FOUND:
        if (answer->error == ENOTDIR) {
            return result_error(
                "not_found", "%s leads through a file as if it were a folder; choose another path",
                path);
        }
        return result_error("not_found",
                            "%s does not exist in %s; list its folder to find the name", path,
                            work->root);
    case FILE_ACCESS_DENIED:
        if (answer->error == EROFS) {
            return result_error("access_denied",
                                "%s is read-only, by a deny rule in sandbox.json or on its disk; "
                                "ask the user, for whom `sonbal rules` lists the rules",
                                path);
        }
        return result_error("access_denied",
                            "%s: %s; ask the user to give the server's user access", path,
                            strerror(answer->error));
    case FILE_NOT_REGULAR:
        return result_error("not_regular_file", "%s is %s", path,
                            S_ISDIR(answer->mode)
                                ? "a folder; list it, and name a file in it"
                                : "a pipe, socket or device; name a regular file");
    case FILE_REVISION_MISMATCH:
        return mismatch(path, answer);
    case FILE_AGAINST_RULES:
    case FILE_TOO_LARGE:
        if (work->explain_file_refusal != NULL) {
            return work->explain_file_refusal(work, answer);
        }
        break;
    case FILE_CHANGED:
        return result_error("file_changed",
                            "%s kept changing meanwhile; try again once it is still", path);
    case FILE_OTHER_SPELLING:
        return other_spelling(work, answer);
    case FILE_CONFLICT:
        return result_error("file_changed",
                            "another program wrote %s at the same moment, and the other version "
                            "is kept beside it as %s; read both, merge them, and remove that one",
                            path, answer->name);
    case FILE_BUSY:
        return result_error("file_busy",
                            "another program holds a lease on %s, or has it open for writing; try "
                            "again once that program is done",
                            path);
    case FILE_METADATA:
        return result_error("access_denied",
                            "%s %s, and a new file could not be given its owner, access list and "
                            "attributes; nothing was changed, so ask the user to make the change",
                            path,
                            answer->inode == INODE_NEW_FOR_LINKS ? "has other hard links"
                            : answer->inode == INODE_NEW
                                ? "is on a file system that can only replace it"
                                : "is a running program");
    default:
        break;
    }
    return result_error(failed_status(work), "%s: %s; try again, or tell the user", path,
                        strerror(answer->error));
}

static bool ended_in_order(const struct work *work)
{
    const enum ending_kind kind = work->ending.kind;
    return !work_was_refused(work) && kind != ENDING_KEEPER_LOST &&
           kind != ENDING_CLEANUP_INCOMPLETE;
}

bool file_take_answer(const struct work *work, struct file_answer *answer, struct bytes *content)
{
    return ended_in_order(work) &&
           file_answer_parse(buffer_bytes(&work->captures[STREAM_OUTPUT].head), answer, content);
}

struct result file_explain_silence(const struct work *work)
{
    const enum ending_kind kind = work->ending.kind;
    if (!ended_in_order(work)) {
        return ending_result(work);
    }
    if (kind == ENDING_TIMED_OUT) {
        return result_error("timed_out",
                            "%s gave no answer in %" PRIu64 " s; have the user check its disk",
                            work->arguments.items[0], work->options.timeout_ms / 1000);
    }
    if (kind == ENDING_LAUNCH_FAILED) {
        return result_error("execution_failed",
                            "cannot start the file helper: %s; let other work end and try again",
                            strerror(work->ending.code));
    }
    return result_error(failed_status(work), "the file helper ended before it answered; try again");
}

static struct result build(const struct budget_draft *draft, size_t amount)
{
    const struct file_run *const run = CONTAINER_OF(draft, const struct file_run, draft);
    struct result result = run->describe(run->work, &run->answer, run->content, amount);
    work_describe(run->work, &result);
    return result;
}

static void on_settled(struct work_observer *observer)
{
    struct file_run *const run = CONTAINER_OF(observer, struct file_run, observer);
    if (file_take_answer(run->work, &run->answer, &run->content)) {
        const size_t names_length = (size_t)run->answer.names_length;
        run->content.length -= names_length;
        if (run->listing != NULL && names_length > 0) {
            ahead_keep(run->listing, &run->answer,
                       (struct bytes){run->content.data + run->content.length, names_length});
        } else if (run->listing != NULL && run->answer.at_end) {
            ahead_forget(run->listing);
        }
        call_finish(run->call,
                    budget_fit(call_budget(run->call), run->content.length, &run->draft));
    } else {
        struct result result = file_explain_silence(run->work);
        if (run->work->edited_paths.count > 0 && work_was_refused(run->work)) {
            result_set(&result, "edit",
                       run->work->refused_edit > 0
                           ? json_integer((json_int_t)run->work->refused_edit - 1)
                           : NULL);
            result_note(&result, "No edit was made.");
        } else if (run->work->edited_paths.count > 1) {
            result_note(&result, "Some of the files may have been edited; read them.");
        }
        work_describe(run->work, &result);
        call_finish(run->call, result);
    }
    work_release(run->work);
    free(run->listing);
    free(run);
}

static void cancel(struct pending *pending)
{
    struct work *const work = CONTAINER_OF(pending, struct file_run, pending)->work;
    /* A helper that was ended between two files would leave only some of the edits made. */
    if (work->edited_paths.count <= 1 || work->state != WORK_RUNNING) {
        work_cancel(work);
    }
}

void file_run(struct call *call, struct work *work, file_answer_fn *describe)
{
    struct file_run *const run = memory_allocate(sizeof *run);
    *run = (struct file_run){
        .observer = {.on_settled = on_settled},
        .pending = {cancel},
        .call = call,
        .work = work,
        .describe = describe,
        .draft = {build},
    };
    if (work->options.file.operation == FILE_LIST) {
        run->listing = memory_copy_text(work->arguments.items[0]);
    }
    call_defer(call, &run->pending);
    work_start(work, call_text(call, &parameter_workspace_token), &run->observer);
}
