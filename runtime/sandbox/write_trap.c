#include "runtime/sandbox/write_trap.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/view.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

/* The running kernel may know more of seccomp than the headers that this was built with. */
#define SET_LISTENER_FLAGS SECCOMP_IOW(4, uint64_t)
enum { WAKE_ON_SAME_PROCESSOR = 1, WAIT_KILLABLE_ONCE_RECEIVED = 1 << 5 };

enum { ABSENT = -1, READ_STEP_BYTES = 256 };

/* O_WRONLY alone is left out: process 1 opens files of the kernel's in that way for each command.
 */
enum { WRITING_FLAGS = O_CREAT | O_TRUNC | O_APPEND | O_RDWR };

/* The last four members say which argument is which. */
static const struct call {
    uint32_t number;
    enum write_kind kind;
    int folder;
    int path;
    int flags;
    int old_path;
} calls[] = {
    {SYS_openat, WRITE_OPEN, 0, 1, 2, ABSENT},
    {SYS_linkat, WRITE_LINK, 2, 3, ABSENT, ABSENT},
    {SYS_symlinkat, WRITE_LINK, 1, 2, ABSENT, ABSENT},
    {SYS_renameat2, WRITE_RENAME, 2, 3, ABSENT, 1},
    {SYS_connect, WRITE_CONNECT, ABSENT, 1, ABSENT, ABSENT},
#ifdef SYS_renameat
    {SYS_renameat, WRITE_RENAME, 2, 3, ABSENT, 1},
#endif
#ifdef SYS_open
    {SYS_open, WRITE_OPEN, ABSENT, 0, 1, ABSENT},
    {SYS_creat, WRITE_OPEN, ABSENT, 0, ABSENT, ABSENT},
    {SYS_link, WRITE_LINK, ABSENT, 1, ABSENT, ABSENT},
    {SYS_symlink, WRITE_LINK, ABSENT, 1, ABSENT, ABSENT},
    {SYS_rename, WRITE_RENAME, ABSENT, 1, ABSENT, 0},
#endif
};

static void emit(struct buffer *filter, uint16_t code, uint32_t operand, uint8_t if_true,
                 uint8_t if_false)
{
    const struct sock_filter instruction = {code, if_true, if_false, operand};
    buffer_append(filter, &instruction, sizeof instruction);
}

static void emit_load(struct buffer *filter, size_t offset)
{
    emit(filter, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset, 0, 0);
}

static void emit_return(struct buffer *filter, uint32_t action)
{
    emit(filter, BPF_RET | BPF_K, action, 0, 0);
}

/* A second filter would be compiled anew for each command, and libseccomp cannot rank one call's
 * rules. So each verdict that allows a call becomes a jump to these tests. */
void write_trap_extend_filter(struct bytes filter, struct buffer *extended)
{
    struct sock_filter each;
    for (size_t left = filter.length / sizeof each; left > 0; left--) {
        memcpy(&each, filter.data + filter.length - left * sizeof each, sizeof each);
        if (each.code == (BPF_RET | BPF_K) && each.k == SECCOMP_RET_ALLOW) {
            emit(extended, BPF_JMP | BPF_JA, (uint32_t)left - 1, 0, 0);
        } else {
            buffer_append(extended, &each, sizeof each);
        }
    }
    emit_load(extended, offsetof(struct seccomp_data, arch));
    emit(extended, BPF_JMP | BPF_JEQ | BPF_K, seccomp_arch_native(), 1, 0);
    emit_return(extended, SECCOMP_RET_ALLOW);
    emit_load(extended, offsetof(struct seccomp_data, nr));
    for (const struct call *call = calls; call < calls + COUNT_OF(calls); call++) {
        const size_t lower_half = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof(uint32_t) : 0;
        emit(extended, BPF_JMP | BPF_JEQ | BPF_K, call->number, 0, call->flags != ABSENT ? 4 : 1);
        if (call->flags != ABSENT) {
            emit_load(extended, offsetof(struct seccomp_data, args) +
                                    (size_t)call->flags * sizeof(uint64_t) + lower_half);
            emit(extended, BPF_JMP | BPF_JSET | BPF_K, WRITING_FLAGS, 1, 0);
            emit_return(extended, SECCOMP_RET_ALLOW);
        }
        emit_return(extended, SECCOMP_RET_USER_NOTIF);
    }
    emit_return(extended, SECCOMP_RET_ALLOW);
}

int write_trap_apply(struct bytes extended)
{
    const struct sock_fprog compiled = {
        (unsigned short)(extended.length / sizeof(struct sock_filter)),
        (struct sock_filter *)(void *)extended.data};
    const unsigned long flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    long listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                            flags | WAIT_KILLABLE_ONCE_RECEIVED, &compiled);
    if (listener < 0 && errno == EINVAL) {
        listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &compiled);
    }
    if (listener >= 0) {
        /* It only saves time, and needs Linux 6.6. */
        ioctl((int)listener, SET_LISTENER_FLAGS, (uint64_t)WAKE_ON_SAME_PROCESSOR);
    }
    return (int)listener;
}

/* A read stops at the end of the caller's memory, and most paths end within the first step. */
static void read_path(pid_t pid, uint64_t address, char path[PATH_MAX])
{
    for (size_t length = 0; length < PATH_MAX;) {
        const size_t step = size_min(READ_STEP_BYTES, PATH_MAX - length);
        const struct iovec here = {path + length, step};
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's. */
        const struct iovec there = {(void *)(uintptr_t)(address + length), step};
        const ssize_t count = process_vm_readv(pid, &here, 1, &there, 1, 0);
        if (count <= 0) {
            break;
        }
        if (memchr(path + length, '\0', (size_t)count) != NULL) {
            return;
        }
        length += (size_t)count;
    }
    path[0] = '\0';
}

static void read_socket_path(pid_t pid, uint64_t address, socklen_t length, char path[PATH_MAX])
{
    struct sockaddr_un name = {0};
    const struct iovec here = {&name, size_min(length, sizeof name)};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's. */
    const struct iovec there = {(void *)(uintptr_t)address, here.iov_len};
    const bool is_unix = length <= sizeof name &&
                         process_vm_readv(pid, &here, 1, &there, 1, 0) == (ssize_t)length &&
                         name.sun_family == AF_UNIX;
    snprintf(path, PATH_MAX, "%.*s", is_unix ? (int)sizeof name.sun_path : 0, name.sun_path);
}

bool write_trap_receive(int listener, struct trapped_write *write)
{
    struct seccomp_notif notice = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0) {
        return false;
    }
    const struct call *call = calls;
    while (call < calls + COUNT_OF(calls) - 1 && call->number != (uint32_t)notice.data.nr) {
        call++;
    }
    const __u64 *const arguments = notice.data.args;
    write->listener = listener;
    write->id = notice.id;
    write->pid = (pid_t)notice.pid;
    write->kind = call->kind;
    write->flags = call->flags != ABSENT ? (int)arguments[call->flags] : O_CREAT | O_TRUNC;
    write->folder = call->folder != ABSENT ? (int)arguments[call->folder] : AT_FDCWD;
    write->old_path = call->old_path != ABSENT ? arguments[call->old_path] : 0;
    write->old_folder = call->old_path > 0 ? (int)arguments[call->old_path - 1] : AT_FDCWD;
    if (call->kind == WRITE_CONNECT) {
        write->socket = (int)arguments[0];
        read_socket_path(write->pid, arguments[1], (socklen_t)arguments[2], write->path);
    } else {
        read_path(write->pid, arguments[call->path], write->path);
    }
    return true;
}

/* Takes the link's path, and returns its text, which is empty if it could not be read. */
static char *read_link(char *link)
{
    char text[PATH_MAX] = "";
    const bool found = readlink(link, text, sizeof text - 1) > 0;
    free(link);
    return memory_copy_text(found ? text : "");
}

/* /proc spells a path as it is in its own mount namespace. */
static char *find_start(pid_t pid, int folder, const char *path)
{
    return path[0] == '/'       ? memory_copy_text("/")
           : folder == AT_FDCWD ? read_link(text_format("/proc/%d/cwd", pid))
                                : read_link(text_format("/proc/%d/fd/%d", pid, folder));
}

static char *spell(pid_t pid, int folder, const char *path)
{
    char *const start = find_start(pid, folder, path);
    char *const whole = start[0] == '/' && path[0] != '\0' ? path_join_plainly(start, path) : NULL;
    free(start);
    return whole;
}

char *write_trap_spell(const struct trapped_write *write)
{
    return spell(write->pid, write->folder, write->path);
}

char *write_trap_spell_old(const struct trapped_write *write)
{
    char path[PATH_MAX];
    read_path(write->pid, write->old_path, path);
    return spell(write->pid, write->old_folder, path);
}

char *write_trap_locate(const struct trapped_write *write, int top)
{
    char *const start = find_start(write->pid, write->folder, write->path);
    const char *const name = path_last_name(write->path);
    char *const spelled = text_format("%s/%.*s", start, (int)(name - write->path), write->path);
    /* Its last slash makes it a folder. */
    int folder = start[0] == '/' ? view_open(top, spelled, true) : -1;
    char *const real = folder >= 0 ? read_link(text_format("/proc/self/fd/%d", folder)) : NULL;
    char *const path = real != NULL && real[0] == '/' ? text_format("%s/%s", real, name) : NULL;
    io_close(&folder);
    free(real);
    free(spelled);
    free(start);
    return path;
}

char *write_trap_old_name(const struct trapped_write *write)
{
    char path[PATH_MAX];
    read_path(write->pid, write->old_path, path);
    for (size_t length = strlen(path); length > 0 && path[length - 1] == '/'; length--) {
        path[length - 1] = '\0';
    }
    return memory_copy_text(path_last_name(path));
}

bool write_trap_answer(const struct trapped_write *write, int error)
{
    struct seccomp_notif_resp answer = {
        .id = write->id,
        .error = -error,
        .flags = error == 0 ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0,
    };
    return ioctl(write->listener, SECCOMP_IOCTL_NOTIF_SEND, &answer) == 0;
}

void write_trap_skip(const struct trapped_write *write)
{
    ioctl(write->listener, SECCOMP_IOCTL_NOTIF_SEND, &(struct seccomp_notif_resp){.id = write->id});
}
