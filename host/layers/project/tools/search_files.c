#include "host/layers/project/tools/project_tools.h"

#include "host/base/json/value.h"
#include "host/base/text/glob.h"
#include "host/core/tools/file.h"
#include "host/core/tools/launch.h"
#include "host/layers/project/layer.h"
#include "host/layers/project/tools/ripgrep.h"
#include "host/layers/project/tools/size_check.h"
#include "runtime/base/name.h"
#include "runtime/base/path.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Files that are too large for read_file must not show, but ripgrep takes a quarter longer if it is
 * to skip them. So a search is first tried without that, and only the files that it finds are
 * measured. If one is too large, or the try is slow, it is made again with the limit. A cold cache
 * can spoil one try, so the tries stop only once two in a row have been wasted. */
enum { TRY_MS = 3000, SEARCH_MS = 12000, WASTED_TRIES_MAX = 2 };

static unsigned wasted_tries;

static const struct parameter pattern_parameter = {
    .name = "pattern",
    .description = "A regular expression. Leave it out to list files.",
    .maximum = PATTERN_BYTES_MAX,
};

static const struct parameter glob_parameter = {
    .name = "glob",
    .description = "Such as *.{c,h}, src/**/*.ts or !*.md.",
    .maximum = 1024,
};

static const struct parameter path_parameter = {
    .name = "path",
    .description = "A folder or file; the root by default.",
    .maximum = PATH_BYTES_MAX,
};

static const struct parameter literal_parameter = {.name = "literal", .type = PARAMETER_BOOLEAN};
static const struct parameter case_parameter = {.name = "ignore_case", .type = PARAMETER_BOOLEAN};
static const struct parameter ignored_parameter = {.name = "include_ignored",
                                                   .type = PARAMETER_BOOLEAN};

static const struct parameter results_parameter = {
    .name = "max_results",
    .type = PARAMETER_INTEGER,
    .minimum = 1,
    .maximum = 10000,
    .fallback = 100,
    .asks_for_more = true,
};

struct search {
    struct ripgrep ripgrep;
    struct budget_draft draft;
    char *token;
    struct strings globs; /* A file must fit one of these, if there are any. */
    bool includes_ignored;
    bool is_of_one_file;
    char *last_path; /* The file that was judged last, and its verdict. */
    bool last_is_shown;
    /* The file helper first finds where `path` leads, since ripgrep would follow a link. */
    struct work *locating;
    struct work_observer observer;
    struct pending pending;
    struct size_check_observer sizes;
};

/* The caller frees it. */
static char *from_root(const struct search *search, const char *path)
{
    const char *const folder = search->ripgrep.work->cwd;
    return folder != NULL ? text_format("%s/%s", folder, path) : memory_copy_text(path);
}

static enum hit_verdict judge(struct ripgrep *ripgrep, const char *path, uint64_t *line)
{
    struct search *const search = CONTAINER_OF(ripgrep, struct search, ripgrep);
    (void)line;
    if (search->last_path == NULL || strcmp(search->last_path, path) != 0) {
        char *const whole = from_root(search, path);
        bool fits = search->globs.count == 0;
        for (size_t index = 0; !fits && index < search->globs.count; index++) {
            fits = glob_fits(search->globs.items[index], path) ||
                   glob_fits(search->globs.items[index], whole);
        }
        search->last_is_shown =
            fits && ripgrep->work->sandboxed && project_may_read(ripgrep->work, whole);
        free(search->last_path);
        search->last_path = memory_copy_text(path);
        free(whole);
    }
    return search->last_is_shown ? HIT_KEEP : HIT_SKIP;
}

static void add_notes(const struct search *search, bool is_cut, struct result *result)
{
    if (is_cut) {
        result_note(result, "The result is full, and there are more; narrow the search.");
    } else if (search->ripgrep.is_truncated) {
        result_note(result, "The search stopped at max_results, and there are more; "
                            "narrow it, or raise max_results.");
    } else if (search->is_of_one_file && search->ripgrep.skipped_binary) {
        result_note(result, "The file is binary, and was skipped.");
    } else if (search->ripgrep.count == 0 && !search->is_of_one_file && !search->includes_ignored) {
        result_note(result, "Files that .gitignore or .ignore name were skipped; include_ignored "
                            "searches them too.");
    }
}

static struct result build(const struct budget_draft *draft, size_t amount)
{
    const struct search *const search = CONTAINER_OF(draft, const struct search, draft);
    const struct ripgrep *const ripgrep = &search->ripgrep;
    const bool is_list = ripgrep->output.is_list;
    const bool truncated = ripgrep->is_truncated || amount < ripgrep->count;
    size_t matches = 0;
    for (size_t index = 0; index < amount; index++) {
        matches += !ripgrep->hits[index].is_context;
    }
    struct result result = result_make("ok");
    result_set(&result, "truncated", json_boolean(truncated));
    result_say(&result, "ok: %zu %s%s", matches, is_list ? "file(s)" : "match(es)",
               truncated ? ", truncated" : "");
    json_t *const list = json_array();
    for (size_t index = 0; index < amount; index++) {
        const struct hit *const hit = &ripgrep->hits[index];
        char *const whole = from_root(search, hit->path);
        struct buffer path = {0};
        name_escape(&path, bytes_of_text(whole), 0, TEXT_ESCAPE_CONTROLS);
        json_t *item = value_of_text(path.data);
        if (is_list) {
            result_say(&result, "%s", path.data);
        } else {
            item = json_pack("{s:o}", "path", item);
            json_object_update_new(item, ripgrep_show(hit, path.data, &result));
        }
        json_array_append_new(list, item);
        buffer_free(&path);
        free(whole);
    }
    result_set(&result, is_list ? "paths" : "matches", list);
    add_notes(search, amount < ripgrep->count, &result);
    work_describe(ripgrep->work, &result);
    return result;
}

static void finish(struct search *search, struct result result)
{
    call_finish(search->ripgrep.call, result);
    ripgrep_free(&search->ripgrep);
    strings_free(&search->globs);
    free(search->token);
    free(search->last_path);
    free(search);
}

static int compare_hits(const void *first, const void *second)
{
    const struct hit *const one = first;
    const struct hit *const other = second;
    const int by_path = strcmp(one->path, other->path);
    return by_path != 0 ? by_path : (one->line > other->line) - (one->line < other->line);
}

static void show_hits(struct search *search)
{
    const struct ripgrep *const ripgrep = &search->ripgrep;
    finish(search, budget_fit(call_budget(ripgrep->call), ripgrep->count, &search->draft));
}

static void start(struct search *search, uint64_t timeout_ms)
{
    struct ripgrep *const ripgrep = &search->ripgrep;
    const bool is_try =
        wasted_tries < WASTED_TRIES_MAX && !search->is_of_one_file && !ripgrep->output.is_list;
    ripgrep->work->options.file.has_rules = !is_try;
    ripgrep_start(ripgrep, search->token, is_try ? TRY_MS : timeout_ms);
}

static void on_sizes_checked(struct size_check_observer *observer, bool all_fit)
{
    struct search *const search = CONTAINER_OF(observer, struct search, sizes);
    if (all_fit) {
        wasted_tries = 0;
        show_hits(search);
    } else {
        wasted_tries++;
        ripgrep_renew(&search->ripgrep);
        start(search, SEARCH_MS - TRY_MS);
    }
}

static void check_sizes(struct search *search)
{
    const struct ripgrep *const ripgrep = &search->ripgrep;
    struct strings paths = {0};
    for (const struct hit *hit = ripgrep->hits; hit < ripgrep->hits + ripgrep->count; hit++) {
        if (hit == ripgrep->hits || strcmp(hit->path, hit[-1].path) != 0) {
            char *const path = from_root(search, hit->path);
            strings_take(&paths, text_format("%s/%s", ripgrep->work->root, path));
            free(path);
        }
    }
    search->sizes.on_checked = on_sizes_checked;
    size_check_start(paths, ripgrep->work->options.file.limits[LIMIT_READ], &search->sizes);
}

static void on_done(struct ripgrep *ripgrep)
{
    struct search *const search = CONTAINER_OF(ripgrep, struct search, ripgrep);
    const bool was_try = !ripgrep->work->options.file.has_rules;
    struct result failure;
    if (ripgrep->count > 1) {
        qsort(ripgrep->hits, ripgrep->count, sizeof *ripgrep->hits, compare_hits);
    }
    if (was_try && ripgrep->work->ending.kind == ENDING_TIMED_OUT) {
        on_sizes_checked(&search->sizes, false);
    } else if (ripgrep_failed(ripgrep, &failure)) {
        finish(search, failure);
    } else if (was_try && ripgrep->count > 0) {
        check_sizes(search);
    } else {
        show_hits(search);
    }
}

/* ripgrep misreads the ignore files of parent folders when it is given a subfolder, so it always
 * searches the folder that it runs in. `path` is from the root, and has no link in it. */
static void search_in(struct search *search, const char *path, bool is_folder)
{
    struct work *const work = search->ripgrep.work;
    search->is_of_one_file = !is_folder;
    work->cwd = is_folder && strcmp(path, ".") != 0 ? memory_copy_text(path) : NULL;
    strings_take(&work->arguments, text_format("./%s", is_folder ? "" : path));
    start(search, SEARCH_MS);
}

static void on_located(struct work_observer *observer)
{
    struct search *const search = CONTAINER_OF(observer, struct search, observer);
    struct work *const work = search->locating;
    struct file_answer answer;
    struct bytes path;
    const bool answered = file_take_answer(work, &answer, &path);
    if (answered && answer.status == FILE_OK && !work->cancelled) {
        search_in(search, path.data, S_ISDIR(answer.mode));
    } else {
        struct result result = answered ? file_failure(work, &answer) : file_explain_silence(work);
        work_describe(work, &result);
        finish(search, result);
    }
    work_release(work);
}

static void cancel_locating(struct pending *pending)
{
    work_cancel(CONTAINER_OF(pending, struct search, pending)->locating);
}

/* A glob that ripgrep is told to include would override the ignore files, so `judge` applies it. A
 * file type does not, and spares ripgrep the files whose names cannot fit. */
static const char *add_glob(struct search *search, const char *glob)
{
    struct strings *const arguments = &search->ripgrep.work->arguments;
    if (glob[0] == '!') {
        strings_take(arguments, text_format("--glob=%s", glob));
        return NULL;
    }
    /* An absolute path in the project is one from the root. */
    const char *const rest = workspace_relative(workspace_locked(), glob);
    char *const whole = text_format("%s%s%s", rest != glob ? "./" : "", rest,
                                    glob[strlen(glob) - 1] == '/' ? "**" : "");
    const char *const problem = glob_expand(whole, &search->globs);
    bool narrows = problem == NULL;
    for (size_t index = 0; narrows && index < search->globs.count; index++) {
        const char *const name = path_last_name(search->globs.items[index]);
        narrows = name[0] != '\0' && strpbrk(name, ":\\[]{}") == NULL && strstr(name, "**") == NULL;
    }
    for (size_t index = 0; narrows && index < search->globs.count; index++) {
        strings_take(arguments, text_format("--type-add=wanted:%s",
                                            path_last_name(search->globs.items[index])));
    }
    if (narrows) {
        strings_add(arguments, "--type=wanted");
    }
    free(whole);
    return problem;
}

static void add_options(struct search *search, const struct call *call)
{
    struct strings *const arguments = &search->ripgrep.work->arguments;
    strings_add_all(arguments, (const char *const[]){"--hidden", "--glob=!.git", "--no-require-git",
                                                     "--no-ignore-messages", NULL});
    strings_add(arguments, search->includes_ignored ? "--no-ignore" : "--glob=!.sonbal");
    if (call_boolean(call, &literal_parameter)) {
        strings_add(arguments, "--fixed-strings");
    }
    if (call_boolean(call, &case_parameter)) {
        strings_add(arguments, "--ignore-case");
    }
    strings_take(arguments, text_format("--max-count=%zu", search->ripgrep.matches_max + 1));
}

static void handle(struct call *call)
{
    const char *const token = call_text(call, &parameter_workspace_token);
    const char *const glob = call_text(call, &glob_parameter);
    struct search *const search = memory_allocate(sizeof *search);
    *search = (struct search){
        .ripgrep = {.matches_max = (size_t)call_integer(call, &results_parameter),
                    .judge = judge,
                    .on_done = on_done},
        .draft = {build},
        .token = token != NULL ? memory_copy_text(token) : NULL,
        .includes_ignored = call_boolean(call, &ignored_parameter),
        .observer = {.on_settled = on_located},
        .pending = {cancel_locating},
    };
    ripgrep_prepare(&search->ripgrep, call, call_text(call, &pattern_parameter));
    add_options(search, call);
    const char *const problem = glob != NULL ? add_glob(search, glob) : NULL;
    if (problem != NULL) {
        finish(search, result_error("invalid_arguments", "glob %s", problem));
    } else if (!call_has(call, &path_parameter)) {
        search_in(search, ".", true);
    } else {
        search->locating = file_create(call, FILE_READ, PATH_MAX);
        search->locating->options.file.only_locates = true;
        call_defer(call, &search->pending);
        work_start(search->locating, token, &search->observer);
    }
}

static const struct field fields[] = {
    {"truncated", .type = FIELD_BOOLEAN},
    {"matches", .type = FIELD_OBJECT, .is_list = true},
    {"paths", .type = FIELD_TEXT, .is_list = true},
    {0},
};

const struct tool tool_search_files = {
    .name = "search_files",
    .title = "Search files",
    .description = "Finds lines or files with ripgrep; use it in place of grep and find. It skips "
                   "binaries and what .gitignore names, and shortens long lines.",
    .effect = TOOL_READS,
    .parameters =
        (const struct parameter *const[]){
            &parameter_workspace_token,
            &pattern_parameter,
            &glob_parameter,
            &path_parameter,
            &literal_parameter,
            &case_parameter,
            &parameter_context,
            &ignored_parameter,
            &results_parameter,
            NULL,
        },
    .fields = fields,
    .handle = handle,
};
