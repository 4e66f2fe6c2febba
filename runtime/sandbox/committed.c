#include "runtime/sandbox/committed.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/git_places.h"
#include "runtime/sandbox/init_table.h"
#include "runtime/sandbox/resolve.h"
#include "runtime/sandbox/written.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    INDEX_BYTES_MAX = 64 * 1024 * 1024,
    ANSWER_BYTES_MAX = 64 * 1024 * 1024,
    /* A command may have left a FIFO for git to wait on. */
    ASK_MS = 3000,
    LOOK_MS = 5,
};

static struct {
    LIST_HEAD(, repository) list;
    uint64_t replacements; /* The path cache's count when the list was begun. */
    uint64_t restamped_at; /* And when the stamps were last read. */
} known;

static void append_stamp(struct buffer *stamps, const char *folder, const char *name)
{
    char *const path = text_format("%s/%s", folder, name);
    struct stat status = {0};
    lstat(path, &status);
    const int64_t parts[] = {(int64_t)status.st_ino, status.st_size, status.st_ctim.tv_sec,
                             status.st_ctim.tv_nsec};
    buffer_append(stamps, parts, sizeof parts);
    free(path);
}

static uint64_t stamp_of(const struct repository *repository)
{
    struct buffer stamps = {0};
    append_stamp(&stamps, repository->own, "HEAD");
    append_stamp(&stamps, repository->own, "logs/HEAD");
    append_stamp(&stamps, repository->common, "refs/heads");
    append_stamp(&stamps, repository->common, "reftable");
    append_stamp(&stamps, repository->common, "info/exclude");
    const uint64_t stamp = written_digest(buffer_bytes(&stamps));
    buffer_free(&stamps);
    return stamp;
}

static void forget_if_outdated(void)
{
    const uint64_t replacements = path_cache_state().replacements;
    while (known.replacements != replacements && !LIST_EMPTY(&known.list)) {
        struct repository *const repository = LIST_FIRST(&known.list);
        known.list.lh_first = LIST_NEXT(repository, link);
        free(repository->top);
        free(repository->own);
        free(repository->common);
        free(repository);
    }
    known.replacements = replacements;
}

static const struct repository *obtain(const char *top, const struct path_node *marker)
{
    struct repository *repository = LIST_FIRST(&known.list);
    while (repository != NULL && strcmp(repository->top, top) != 0) {
        repository = LIST_NEXT(repository, link);
    }
    if (repository != NULL) {
        return repository;
    }
    char *const own =
        S_ISDIR(marker->mode) ? path_node_path(marker) : git_follow_pointer(top, ".git");
    if (own == NULL) {
        return NULL;
    }
    char *const common = git_follow_pointer(own, "commondir");
    repository = memory_allocate(sizeof *repository);
    *repository = (struct repository){.top = memory_copy_text(top),
                                      .own = own,
                                      .common = common != NULL ? common : memory_copy_text(own)};
    repository->stamp = stamp_of(repository);
    LIST_INSERT_HEAD(&known.list, repository, link);
    return repository;
}

const struct repository *repository_holding(const char *path)
{
    const struct repository *repository = NULL;
    char *const top = path_parent(path);
    forget_if_outdated();
    for (; repository == NULL && strchr(top, '/') != NULL; *strrchr(top, '/') = '\0') {
        char *const name = text_format("%s/.git", top);
        const struct path_node *const marker = resolve_node(name);
        repository = marker != NULL ? obtain(top, marker) : NULL;
        free(name);
    }
    free(top);
    return repository;
}

bool repositories_restamp(void)
{
    /* A .git may have come or gone, and the list may have been begun anew. */
    bool changed = known.restamped_at != path_cache_state().replacements;
    known.restamped_at = path_cache_state().replacements;
    for (struct repository *repository = LIST_FIRST(&known.list); repository != NULL;
         repository = LIST_NEXT(repository, link)) {
        const uint64_t stamp = stamp_of(repository);
        changed |= stamp != repository->stamp;
        repository->stamp = stamp;
    }
    return changed;
}

/* Versions 2 and 3 spell each path in full, unless the index is split, which "link" announces. */
static bool spells_every_path(struct bytes index)
{
    static const char start[] = "DIRC\0\0";
    static const char split[] = "link\0";
    return index.length > sizeof start && memcmp(index.data, start, sizeof start) == 0 &&
           index.data[sizeof start] <= 3 &&
           !bytes_contain(index, (struct bytes){split, sizeof split});
}

void committed_keep_tracked(const struct repository *repository, struct committed_files *files)
{
    struct buffer index = {0};
    char *const path = text_format("%s/index", repository->own);
    const bool is_telling = io_read_file(AT_FDCWD, path, O_NOFOLLOW, INDEX_BYTES_MAX, &index)
                                ? spells_every_path(buffer_bytes(&index))
                                : errno != EFBIG;
    for (struct committed_file **link = &SLIST_FIRST(files), *file; (file = *link) != NULL;) {
        const char *const name = path_beneath(repository->top, file->path);
        /* git takes one name on each line. */
        const bool may_be_tracked =
            strpbrk(name, "\r\n") == NULL &&
            (!is_telling ||
             bytes_contain(buffer_bytes(&index), (struct bytes){name, strlen(name) + 1}));
        if (may_be_tracked) {
            link = &SLIST_NEXT(file, link);
        } else {
            *link = SLIST_NEXT(file, link);
        }
        path_cache_report_progress();
    }
    free(path);
    buffer_free(&index);
}

static void collect(int output, struct buffer *answer)
{
    const uint64_t until_ms = io_now_ms() + ASK_MS;
    for (ssize_t count = 1;
         count != 0 && answer->length < ANSWER_BYTES_MAX && io_now_ms() < until_ms;) {
        enum { STEP_BYTES = 64 * 1024 };
        count = poll(&(struct pollfd){output, POLLIN, 0}, 1, LOOK_MS) > 0
                    ? read(output, buffer_reserve(answer, STEP_BYTES), STEP_BYTES)
                    : -1;
        if (count > 0) {
            buffer_commit(answer, (size_t)count);
        }
        path_cache_report_progress();
    }
}

/* `words` ends with NULL. `variable` is one more for the environment, or NULL. */
static void ask_git(const char *top, const char *const *words, const char *variable,
                    struct bytes question, const struct mount_tree *tree, struct buffer *answer)
{
    /* To fetch a missing object, git would run the programs that the repository's settings name. */
    const char *const environment[] = {
        "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=", "GIT_NO_REPLACE_OBJECTS=1", variable, NULL};
    struct strings arguments = {0};
    strings_add_all(&arguments, (const char *const[]){"git", "-c", "safe.directory=*", "-c",
                                                      "core.fsmonitor=", NULL});
    strings_add_all(&arguments,
                    (const char *const[]){"-c", "core.hooksPath=/dev/null", "-C", top, NULL});
    strings_add_all(&arguments, words);
    int input = memfd_create("names", MFD_CLOEXEC);
    int ends[2] = {-1, -1};
    if (input >= 0 && io_write_all(input, question.data, question.length) &&
        lseek(input, 0, SEEK_SET) == 0 && pipe2(ends, O_CLOEXEC) == 0) {
        const struct init_program program = {(const char *const *)arguments.items, environment,
                                             input, ends[1]};
        int process = init_start_program(tree, &program);
        io_close(&ends[1]);
        collect(ends[0], answer);
        init_end_program(&process);
    }
    io_close(&ends[0]);
    io_close(&input);
    strings_free(&arguments);
}

void committed_read(const struct repository *repository, struct committed_files *files,
                    const struct mount_tree *tree)
{
    struct buffer question = {0};
    struct buffer answer = {0};
    struct committed_file *file = NULL;
    for (file = SLIST_FIRST(files); file != NULL; file = SLIST_NEXT(file, link)) {
        buffer_printf(&question, "HEAD:%s\n", path_beneath(repository->top, file->path));
    }
    ask_git(repository->top,
            (const char *const[]){"cat-file", "--batch=%(objecttype) %(objectsize)", NULL}, NULL,
            buffer_bytes(&question), tree, &answer);
    /* Each answer is "HEAD:NAME missing", or "TYPE SIZE" and then that many bytes, as lines. */
    const char *line = buffer_text(&answer);
    const char *const end = line + answer.length;
    for (file = SLIST_FIRST(files); file != NULL; file = SLIST_NEXT(file, link)) {
        const char *next = memchr(line, '\n', (size_t)(end - line));
        const char *cursor = line + strcspn(line, " \n") + 1;
        uint64_t size = 0;
        if (next++ == NULL) {
            break;
        }
        if (!text_starts_with(line, "HEAD:")) {
            if (!text_read_number(&cursor, &size) || size >= (uint64_t)(end - next)) {
                break;
            }
            file->is_found = text_starts_with(line, "blob ");
            buffer_append(&file->contents, next, size);
            next += size + 1;
        }
        line = next;
    }
    buffer_free(&answer);
    buffer_free(&question);
}

bool committed_reset(const char *own, struct bytes names, const struct mount_tree *tree)
{
    /* With an empty work tree, git has no file to pass through a filter that a command chose. */
    static const char *const words[] = {
        "--git-dir=.", "--work-tree=/dev/pts",   "--literal-pathspecs", "reset",
        "--quiet",     "--pathspec-from-file=-", "--pathspec-file-nul", NULL};
    char *const lock = text_format("%s/index.lock", own);
    char *const variable = text_format("GIT_INDEX_FILE=%s", lock);
    struct buffer answer = {0};
    struct stat before;
    struct stat after;
    bool is_reset = lstat(lock, &before) == 0;
    if (is_reset) {
        ask_git(own, words, variable, names, tree, &answer);
        /* git's last step is to rename a new file over it. */
        is_reset = lstat(lock, &after) == 0 && after.st_ino != before.st_ino;
    }
    buffer_free(&answer);
    free(variable);
    free(lock);
    return is_reset;
}

char *repository_name_object(const struct repository *repository, struct bytes contents,
                             const struct mount_tree *tree)
{
    struct buffer answer = {0};
    ask_git(repository->top, (const char *const[]){"hash-object", "--stdin", NULL}, NULL, contents,
            tree, &answer);
    buffer_cut(&answer, strcspn(buffer_text(&answer), "\n"));
    buffer_drop(&answer, size_min(answer.length, 2));
    return buffer_finish(&answer);
}
