#include "runtime/sandbox/excess.h"

#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADING "sonbal-excess 1 "

static struct {
    int clock;
    uint64_t opened_ns; /* What the clock read before any command. */
    uint64_t rules;
    struct strings protected; /* Sorted. */
    uint64_t until_ns;        /* When the last command ended, or 0 if none is known. */
    const struct strings *writable;
    bool is_running;
    bool is_saved;
} excess;

static uint64_t changed_ns(const struct stat *status)
{
    return (uint64_t)status->st_ctim.tv_sec * 1000000000 + (uint64_t)status->st_ctim.tv_nsec;
}

static uint64_t read_clock(void)
{
    struct stat status;
    return fstat(excess.clock, &status) == 0 ? changed_ns(&status) : excess.opened_ns;
}

int excess_open(void)
{
    excess.clock = memfd_create("clock", MFD_CLOEXEC);
    excess.opened_ns = read_clock();
    return excess.clock;
}

/* A file's change time is comparable only with another file's, since it lags behind the real time.
 * Reading it first makes Linux 6.13 and later give the next change an exact time. */
void excess_note_command(int clock)
{
    struct stat status;
    for (int round = 0; round < 2 && fstat(clock, &status) == 0; round++) {
        futimens(clock, NULL);
    }
}

void excess_note_killed_command(void)
{
    excess_note_command(excess.clock);
}

void excess_set_running(bool running)
{
    excess.is_running = running;
    if (running) {
        excess_note_command(excess.clock);
    }
}

static uint64_t hash_rules(const struct sandbox_spec *sandbox_spec)
{
    static const char kinds[] = {MOUNT_RULE_READ,       MOUNT_RULE_WRITE,  MOUNT_RULE_DENY_READ,
                                 MOUNT_RULE_DENY_WRITE, MOUNT_RULE_EXCEPT, 0};
    uint64_t hash = TEXT_HASH_START;
    for (size_t index = 0; index < sandbox_spec->mount_rules.count; index++) {
        const char *const mount_rule = sandbox_spec->mount_rules.items[index];
        hash = strchr(kinds, mount_rule[0]) != NULL ? text_hash(hash, mount_rule) : hash;
    }
    return hash;
}

/* Another server's record is as true as this one's memory, so the two are merged. */
static void load(const char *path, uint64_t rules)
{
    struct buffer text = {0};
    uint64_t saved_rules = 0;
    uint64_t until_ns = 0;
    if (locked_file_read(path, &text) && text_starts_with(buffer_text(&text), HEADING)) {
        const char *cursor = text.data + strlen(HEADING);
        if (text_read_number(&cursor, &saved_rules) && saved_rules == rules && *cursor++ == ' ' &&
            text_read_number(&cursor, &until_ns) && *cursor++ == '\n') {
            strings_unpack(&excess.protected, &text, (size_t)(cursor - text.data));
            strings_sort(&excess.protected);
            excess.until_ns = until_ns > excess.until_ns ? until_ns : excess.until_ns;
        }
    }
    buffer_free(&text);
}

bool excess_recall(const char *path, const struct sandbox_spec *sandbox_spec,
                   const struct strings *writable)
{
    const uint64_t rules = hash_rules(sandbox_spec);
    const uint64_t clock_ns = read_clock();
    if (rules != excess.rules) {
        strings_free(&excess.protected);
        excess.is_running = false;
    }
    excess.until_ns = rules == excess.rules && clock_ns != excess.opened_ns ? clock_ns : 0;
    excess.rules = rules == excess.rules ? rules : 0;
    excess.writable = writable;
    load(path, rules);
    return excess.until_ns > 0;
}

static bool lies_inside_writable(const char *path)
{
    return path_beneath_any(excess.writable, path) && !strings_contain(excess.writable, path);
}

static char *identity_of(const char *path)
{
    const struct path_node *const node = resolve_entry(path);
    return node != NULL ? text_format("%" PRIu64 ":%" PRIu64, node->device, node->inode) : NULL;
}

static bool is_known_inode(const char *path)
{
    char *const identity = identity_of(path);
    const bool known = identity != NULL && strings_sorted_contain(&excess.protected, identity);
    free(identity);
    return known;
}

/* A job could otherwise make many links to one file that later commands find covered. */
static bool is_renamed_secret(const char *path)
{
    struct stat status;
    return is_known_inode(path) && lstat(path, &status) == 0 &&
           (S_ISDIR(status.st_mode) || status.st_nlink == 1);
}

static void add_identities(struct strings *list, const struct strings *paths)
{
    for (size_t index = 0, count = paths->count; index < count; index++) {
        char *const identity = identity_of(paths->items[index]);
        if (identity != NULL) {
            strings_take(list, identity);
        }
    }
}

enum path_history excess_history_of(const char *path)
{
    if (strings_sorted_contain(&excess.protected, path) || is_renamed_secret(path)) {
        return PATH_PROTECTED;
    }
    /* A folder that the user has moved in is new, although its files' times are old. */
    char *const part = memory_copy_text(path);
    bool exposed = lies_inside_writable(part);
    for (; exposed && lies_inside_writable(part); *strrchr(part, '/') = '\0') {
        struct stat status;
        exposed = lstat(part, &status) == 0 &&
                  (excess.is_running || changed_ns(&status) < excess.until_ns);
    }
    /* No command has seen what is in a writable folder that was not there for the last plan. */
    exposed = exposed && is_known_inode(part);
    free(part);
    return exposed ? PATH_EXPOSED : PATH_NEW;
}

static void save(const char *path)
{
    struct buffer text = {0};
    buffer_printf(&text, HEADING "%" PRIu64 " %" PRIu64 "\n", excess.rules, excess.until_ns);
    strings_pack(&excess.protected, &text);
    /* Without the record, the next server refuses commands and names the folder. */
    locked_file_publish(path, buffer_bytes(&text));
    buffer_free(&text);
}

void excess_remember(const char *path, const struct sandbox_spec *sandbox_spec,
                     struct strings protected, const struct strings *writable, bool left_out)
{
    const uint64_t rules = hash_rules(sandbox_spec);
    /* Commands that ran under other rules tell nothing about what these cover. */
    excess.opened_ns = rules != excess.rules ? read_clock() : excess.opened_ns;
    excess.rules = rules;
    strings_free(&excess.protected);
    excess.protected = protected;
    add_identities(&excess.protected, &excess.protected);
    add_identities(&excess.protected, writable);
    strings_sort(&excess.protected);
    if (left_out) {
        save(path);
    } else if (excess.is_saved) {
        unlink(path);
    }
    excess.is_saved = left_out;
}
