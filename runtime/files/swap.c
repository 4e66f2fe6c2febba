#include "runtime/files/swap.h"

#include "runtime/base/io.h"
#include "runtime/files/inode.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LEASE_WAIT_MS = 100, LATE_OPEN_MS = 20, CHUNK_BYTES = 64 * 1024 };

struct swap {
    struct replacement *replacement;
    const struct draft *draft;
    struct file_answer *answer;
    int folder;
    const char *name;
};

bool swap_await_lease(int file, bool *contended)
{
    const uint64_t deadline = io_now_ms() + LEASE_WAIT_MS;
    while (!inode_lease(file)) {
        if (errno != EAGAIN || io_now_ms() >= deadline) {
            return false;
        }
        *contended = true;
        poll(NULL, 0, 1);
    }
    return true;
}

/* An exchange changes the ctime, so a revision cannot be used here. */
static bool is_unwritten(int file, const struct stat *before)
{
    struct stat now;
    return fstat(file, &now) == 0 && now.st_size == before->st_size &&
           now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == before->st_mtim.tv_nsec;
}

static bool exchange(const struct swap *swap)
{
    return inode_exchange(swap->folder, swap->draft->name, swap->name);
}

/* Whether an exchange has displaced some file other than `expected`. Another program has then just
 * renamed its own file to the path. */
static bool displaced_another(const struct swap *swap, const struct stat *expected)
{
    struct stat aside;
    return fstatat(swap->folder, swap->draft->name, &aside, AT_SYMLINK_NOFOLLOW) == 0 &&
           aside.st_ino != expected->st_ino;
}

static void report_conflict(const struct swap *swap)
{
    struct file_answer *const answer = swap->answer;
    answer->status = FILE_CONFLICT;
    snprintf(answer->name, sizeof answer->name, "sonbal-conflict-%ju-%ju",
             (uintmax_t)swap->draft->status.st_ino, (uintmax_t)io_now_ms());
    if (renameat(swap->folder, swap->draft->name, swap->folder, answer->name) != 0) {
        snprintf(answer->name, sizeof answer->name, "%s", swap->draft->name);
    }
}

/* Waits until no program has a file open for writing, once it has left the path. An open(2) that
 * found the file just before that shows nowhere yet, so a busy file is given a little longer. */
static bool await_writers(const struct swap *swap, int file)
{
    if (swap->replacement->contended) {
        poll(NULL, 0, LATE_OPEN_MS);
    }
    return swap_await_lease(file, &swap->replacement->contended) || errno != EAGAIN;
}

/* Whether the draft still starts with the new content, so that at most something was appended. */
static bool draft_is_intact(const struct draft *draft)
{
    char chunk[CHUNK_BYTES];
    if (is_unwritten(draft->file, &draft->status)) {
        return true;
    }
    for (size_t at = 0; at < draft->content.length; at += sizeof chunk) {
        const size_t size = size_min(sizeof chunk, draft->content.length - at);
        if (pread(draft->file, chunk, size, (off_t)at) != (ssize_t)size ||
            memcmp(chunk, draft->content.data + at, size) != 0) {
            return false;
        }
    }
    return true;
}

/* Moves what other programs appended to the draft to the end of the old inode. */
static bool carry_appended(const struct swap *swap)
{
    char chunk[CHUNK_BYTES];
    const int file = swap->replacement->file;
    if (is_unwritten(swap->draft->file, &swap->draft->status)) {
        return true;
    }
    ssize_t count = 0;
    for (off_t at = (off_t)swap->draft->content.length;
         (count = pread(swap->draft->file, chunk, sizeof chunk, at)) > 0; at += count) {
        if (fcntl(file, F_SETFL, O_APPEND) != 0 || !io_write_all(file, chunk, (size_t)count)) {
            return false;
        }
    }
    return count == 0;
}

/* Returns the old inode to the path, and keeps whatever was written to the draft meanwhile. */
static void put_back(const struct swap *swap)
{
    struct file_answer *const answer = swap->answer;
    swap->replacement->contended |= !is_unwritten(swap->draft->file, &swap->draft->status);
    if (!exchange(swap)) {
        if (errno == ENOENT) {
            answer->status = FILE_CHANGED;
        } else if (answer->status == FILE_OK && swap->draft->has_metadata) {
            answer->inode = INODE_NEW;
        } else {
            report_conflict(swap);
        }
    } else if (displaced_another(swap, &swap->draft->status)) {
        answer->status = FILE_CHANGED;
        if (!exchange(swap)) {
            report_conflict(swap);
        }
    } else if (!await_writers(swap, swap->draft->file) || !draft_is_intact(swap->draft) ||
               !carry_appended(swap)) {
        report_conflict(swap);
    }
}

static void refill(const struct swap *swap)
{
    const struct replacement *const replacement = swap->replacement;
    const struct draft *const draft = swap->draft;
    struct file_answer *const answer = swap->answer;
    const int file = replacement->file;
    /* The size is set first, straight after the check. From then on, what a program with an open
     * descriptor appends lands beyond the new content. */
    if (!is_unwritten(file, &replacement->old)) {
        answer->status = FILE_CHANGED;
    } else if (ftruncate(file, (off_t)draft->content.length) != 0) {
        file_fail(answer);
    } else if (lseek(file, 0, SEEK_SET) != 0 || !file_fill(file, draft->content, fdatasync)) {
        /* The old inode is spoiled, so the draft has to stay. */
        answer->inode = draft->has_metadata ? INODE_NEW : INODE_NEW_BARE;
        return;
    } else if (draft->has_metadata && !inode_awaits_writer(file) && !draft_is_intact(draft)) {
        /* Another program has rewritten the file since, and the later write wins. */
        answer->status = FILE_CHANGED;
        return;
    } else if ((replacement->old.st_mode & (S_ISUID | S_ISGID)) != 0) {
        /* Writing has cleared these bits. */
        fchmod(file, replacement->old.st_mode & 07777);
    }
    put_back(swap);
}

/* Says why the old inode must keep its content, if it must. */
static enum file_inode choose_inode(struct replacement *replacement, const struct draft *draft)
{
    if (replacement->old.st_nlink > 1) {
        return INODE_NEW_FOR_LINKS;
    }
    if ((fcntl(replacement->file, F_GETFL) & O_ACCMODE) != O_RDONLY) {
        return INODE_KEPT;
    }
    /* A shell reads its script as it goes, and would run the middle of a changed line. Readers
     * therefore keep the old content, unless that would cost the file its metadata. */
    if (draft->has_metadata) {
        return INODE_NEW_FOR_READERS;
    }
    io_close(&replacement->file);
    replacement->file =
        file_open_leased(replacement->resolved.folder, resolved_path_rest(&replacement->resolved),
                         O_WRONLY | O_NOFOLLOW);
    return replacement->file >= 0 ? INODE_KEPT : INODE_NEW_FOR_READERS;
}

/* For when the draft is to become the file. Returns false after filling in the answer. */
static bool may_discard_old(const struct swap *swap)
{
    if (!swap->draft->has_metadata) {
        swap->answer->status = FILE_METADATA;
    } else if (swap->replacement->users == USERS_WRITERS) {
        swap->answer->status = FILE_BUSY;
    }
    return swap->answer->status == FILE_OK;
}

/* A full disk must show before the old content is overwritten. Allocating changes the mtime. */
static bool reserve_space(const struct swap *swap)
{
    struct replacement *const replacement = swap->replacement;
    const off_t size = replacement->old.st_size;
    if (!inode_reserve(replacement->file, swap->draft->content.length) ||
        fstat(replacement->file, &replacement->old) != 0) {
        file_fail(swap->answer);
    } else if (replacement->old.st_size != size) {
        swap->answer->status = FILE_CHANGED;
    }
    return swap->answer->status == FILE_OK;
}

void swap_in(struct replacement *replacement, const struct draft *draft, struct file_answer *answer)
{
    const struct swap swap = {replacement, draft, answer, replacement->resolved.folder,
                              resolved_path_rest(&replacement->resolved)};
    answer->inode = choose_inode(replacement, draft);
    if (answer->inode != INODE_KEPT && !may_discard_old(&swap)) {
        return;
    }
    if (!exchange(&swap)) {
        const bool unsupported = errno == EINVAL;
        answer->inode = answer->inode == INODE_KEPT ? INODE_NEW : answer->inode;
        if (!unsupported || (may_discard_old(&swap) &&
                             renameat(swap.folder, draft->name, swap.folder, swap.name) != 0)) {
            file_fail(answer);
        }
        return;
    }
    /* The exchange must be on the disk before the old inode is touched. Otherwise a power cut could
     * leave the path on a half-written file. */
    if (answer->inode == INODE_KEPT && draft->folder >= 0 && fsync(draft->folder) != 0) {
        file_fail(answer);
        put_back(&swap);
    } else if (displaced_another(&swap, &replacement->old) ||
               !is_unwritten(replacement->file, &replacement->old)) {
        answer->status = FILE_CHANGED;
        put_back(&swap);
    } else if (answer->inode != INODE_KEPT) {
        /* A program that waits to open the old inode would write to a file that has gone. */
        if (replacement->contended) {
            poll(NULL, 0, LATE_OPEN_MS);
        }
        if (inode_awaits_writer(replacement->file) && replacement->users != USERS_UNKNOWN) {
            answer->status = FILE_CHANGED;
            put_back(&swap);
        }
    } else if (reserve_space(&swap)) {
        refill(&swap);
    } else {
        put_back(&swap);
    }
}
