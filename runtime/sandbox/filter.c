#include "runtime/sandbox/filter.h"

#include "runtime/base/io.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/write_trap.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PROGRAM_BYTES_MAX = 64 * 1024 };

/* Ways to new namespaces and mounts, to what no namespace separates, and to large parts of the
 * kernel that builds do not need. ptrace stays, for debuggers: it sees only the sandbox. */
static const char *const refused[] = {
    "acct",
    "add_key",
    "bpf",
    "delete_module",
    "finit_module",
    "fsconfig",
    "fsmount",
    "fsopen",
    "fspick",
    "init_module",
    "kexec_file_load",
    "kexec_load",
    "keyctl",
    "mount",
    "mount_setattr",
    "move_mount",
    "open_by_handle_at",
    "open_tree",
    "perf_event_open",
    "pivot_root",
    "quotactl",
    "reboot",
    "request_key",
    "setns",
    "swapoff",
    "swapon",
    "syslog",
    "umount",
    "umount2",
    "userfaultfd",
};

/* A filter cannot see what these are asked. Programs fall back when a call seems to be missing. */
static const char *const missing[] = {
    "clone3", "io_uring_enter", "io_uring_register", "io_uring_setup", "socketcall",
};

static bool refuse_all(scmp_filter_ctx filter, const char *const *names, size_t count, int error)
{
    bool added = true;
    for (size_t index = 0; added && index < count; index++) {
        added = seccomp_rule_add(filter, SCMP_ACT_ERRNO((unsigned)error),
                                 seccomp_syscall_resolve_name(names[index]), 0) == 0;
    }
    return added;
}

static bool refuse_if(scmp_filter_ctx filter, int call, struct scmp_arg_cmp test, int error)
{
    return seccomp_rule_add_array(filter, SCMP_ACT_ERRNO((unsigned)error), call, 1, &test) == 0;
}

/* The kernel reads only the lower half of an int, so the upper half must not matter here. */
static struct scmp_arg_cmp int_equals(unsigned argument, uint32_t value)
{
    return (struct scmp_arg_cmp){argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value};
}

static struct scmp_arg_cmp has_flag(unsigned argument, uint32_t flag)
{
    return (struct scmp_arg_cmp){argument, SCMP_CMP_MASKED_EQ, flag, flag};
}

/* Some families, such as vsock, lead out of a network namespace. */
static bool refuse_families(scmp_filter_ctx filter)
{
    const struct scmp_arg_cmp later = {0, SCMP_CMP_GT, AF_NETLINK, 0};
    bool added = refuse_if(filter, SCMP_SYS(socket), later, EAFNOSUPPORT);
    for (uint32_t family = AF_INET + 1; added && family < AF_NETLINK; family++) {
        const struct scmp_arg_cmp same = {0, SCMP_CMP_EQ, family, 0};
        added = family == AF_INET6 || refuse_if(filter, SCMP_SYS(socket), same, EAFNOSUPPORT);
    }
    return added;
}

/* A set-user-ID or set-group-ID program that root's command left in the workspace would give root's
 * rights to whoever runs it outside. openat2 hides its mode from a filter, but the file that it
 * makes is empty, and the kernel clears both bits when a process with no capability fills it. */
static bool refuse_set_id(scmp_filter_ctx filter)
{
    static const struct {
        const char *name;
        unsigned mode; /* Which argument it is. */
    } calls[] = {
        {"chmod", 1}, {"fchmod", 1}, {"fchmodat", 2}, {"fchmodat2", 2}, {"creat", 1},
        {"open", 2},  {"openat", 3}, {"mknod", 1},    {"mknodat", 2},
    };
    static const uint32_t bits[] = {S_ISUID, S_ISGID};
    const unsigned refusal = SCMP_ACT_ERRNO(EPERM);
    bool added = true;
    for (size_t index = 0; added && index < COUNT_OF(calls) * COUNT_OF(bits); index++) {
        const char *const name = calls[index / COUNT_OF(bits)].name;
        const unsigned mode = calls[index / COUNT_OF(bits)].mode;
        /* Without O_CREAT, what an open has in the place of a mode can be anything. */
        const struct scmp_arg_cmp tests[] = {has_flag(mode, bits[index % COUNT_OF(bits)]),
                                             has_flag(mode - 1, O_CREAT)};
        added = seccomp_rule_add_array(filter, refusal, seccomp_syscall_resolve_name(name),
                                       text_starts_with(name, "open") ? 2 : 1, tests) == 0;
    }
    return added;
}

static bool add_rules(scmp_filter_ctx filter)
{
    const uint32_t native = seccomp_arch_native();
    const unsigned clone_flags = native == SCMP_ARCH_S390X ? 1 : 0;
    /* As a tree, since the kernel runs the filter for every call's number when it is installed. */
    return seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) == 0 &&
           (native != SCMP_ARCH_X86_64 || seccomp_arch_add(filter, SCMP_ARCH_X86) == 0) &&
           (native != SCMP_ARCH_AARCH64 || seccomp_arch_add(filter, SCMP_ARCH_ARM) == 0) &&
           refuse_all(filter, refused, COUNT_OF(refused), EPERM) &&
           refuse_all(filter, missing, COUNT_OF(missing), ENOSYS) && refuse_families(filter) &&
           (geteuid() != 0 || refuse_set_id(filter)) &&
           refuse_if(filter, SCMP_SYS(clone), has_flag(clone_flags, CLONE_NEWUSER), EPERM) &&
           refuse_if(filter, SCMP_SYS(unshare), has_flag(0, CLONE_NEWUSER), EPERM) &&
           refuse_if(filter, SCMP_SYS(ioctl), int_equals(1, TIOCSTI), EPERM) &&
           refuse_if(filter, SCMP_SYS(ioctl), int_equals(1, TIOCLINUX), EPERM) &&
           /* Process 1 is the keeper, which lowered limits would cripple. */
           refuse_if(filter, SCMP_SYS(prlimit64), int_equals(0, 1), EPERM);
}

static struct buffer program;
static struct buffer trapping_program;

bool filter_prepare(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int file = memfd_create("filter", MFD_CLOEXEC);
    const bool built = filter != NULL && file >= 0 && add_rules(filter) &&
                       seccomp_export_bpf(filter, file) == 0 && lseek(file, 0, SEEK_SET) == 0 &&
                       io_read_all(file, PROGRAM_BYTES_MAX, &program);
    write_trap_extend_filter(buffer_bytes(&program), &trapping_program);
    io_close(&file);
    seccomp_release(filter);
    return built ||
           sandbox_fail("libseccomp cannot build the filter; try again, or install version "
                        "2.5.5 or later, or Debian's 2.5.4");
}

bool filter_apply(int *listener)
{
    const struct sock_fprog compiled = {
        (unsigned short)(program.length / sizeof(struct sock_filter)),
        (struct sock_filter *)(void *)program.data};
    return (prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0 &&
            ((listener != NULL &&
              (*listener = write_trap_apply(buffer_bytes(&trapping_program))) >= 0) ||
             prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &compiled, 0UL, 0UL) == 0)) ||
           sandbox_fail_to("apply", "the seccomp filter");
}
