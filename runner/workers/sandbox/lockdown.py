"""What a process gives up before it runs an agent's Python: Landlock takes its files, and seccomp all else.

It needs only the standard library, so that as a script it can test itself in a few milliseconds.
"""

import ctypes
import errno
import json
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator, Sequence

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _READ_FILE, _READ_DIR = 1 << 1, 1 << 2, 1 << 3
_RIGHTS_BY_VERSION = {1: 13, 2: 14, 3: 15, 4: 15}
_SET_PDEATHSIG, _SET_NO_NEW_PRIVS = 1, 38

_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_EQUALS, _MASKED_EQUALS = 4, 7
_CLONE_THREAD = 0x10000

# Nothing here reaches another process, a socket, or a file's owner, mode, times or locks.
_HARMLESS = """
    read readv pread64 write writev pwrite64 lseek close dup dup2 dup3 pipe pipe2 socketpair fsync fdatasync ftruncate
    stat fstat lstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64 getcwd chdir umask
    mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2
    brk mmap munmap mremap mprotect madvise msync membarrier get_mempolicy
    futex set_robust_list rseq sched_yield sched_getaffinity nanosleep clock_nanosleep restart_syscall exit exit_group
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack
    getpid gettid getuid geteuid getgid getegid getcpu getrandom getrusage getrlimit times uname
    clock_gettime clock_getres gettimeofday
"""


class _Beneath(ctypes.Structure):
    _pack_ = 1
    _fields_ = (("rights", ctypes.c_uint64), ("descriptor", ctypes.c_int32))


class _Condition(ctypes.Structure):
    _fields_ = (("argument", ctypes.c_uint), ("test", ctypes.c_int), ("a", ctypes.c_uint64), ("b", ctypes.c_uint64))


def confine(readable: Sequence[str], scratch: str) -> None:
    """For good, and for every later thread. The process must have one thread. Raises OSError where it cannot."""
    if sys.platform != "linux":
        raise OSError("the sandbox needs Linux")
    libc = ctypes.CDLL(None, use_errno=True)
    try:
        seccomp = ctypes.CDLL("libseccomp.so.2")
    except OSError:
        raise OSError("the system library libseccomp is missing") from None
    libc.prctl(_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    libc.prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _restrict_files(libc, readable, scratch)
    _restrict_calls(seccomp)


def _restrict_files(libc: ctypes.CDLL, readable: Sequence[str], scratch: str) -> None:
    def call(*arguments: object) -> int:
        result = int(libc.syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)))
        if result < 0:
            raise OSError(f"the kernel does not offer Landlock ({os.strerror(ctypes.get_errno())})")
        return result

    everything = (1 << _RIGHTS_BY_VERSION.get(call(_CREATE_RULESET, None, 0, 1), 16)) - 1
    ruleset = call(_CREATE_RULESET, ctypes.byref(ctypes.c_uint64(everything)), 8, 0)
    granted = {path: _READ_FILE | _READ_DIR * os.path.isdir(path) for path in readable if os.path.exists(path)}
    for path, rights in (granted | {os.devnull: _READ_FILE | _WRITE_FILE, scratch: everything}).items():
        descriptor = os.open(path, os.O_PATH)
        call(_ADD_RULE, ruleset, 1, ctypes.byref(_Beneath(rights, descriptor)), 0)
        os.close(descriptor)
    call(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allowed_calls() -> Iterator[tuple[str, list[_Condition]]]:
    yield from ((name, []) for name in _HARMLESS.split())
    yield "clone", [_Condition(0, _MASKED_EQUALS, _CLONE_THREAD, _CLONE_THREAD)]
    yield "tgkill", [_Condition(0, _EQUALS, os.getpid(), 0)]
    yield "prlimit64", [_Condition(2, _EQUALS, 0, 0)]
    for command in (0, 1, 2, 3, 4, 1030):  # Duplicating a descriptor, and its flags.
        yield "fcntl", [_Condition(1, _EQUALS, command, 0)]
    # Before Linux 6.2, Landlock lets a file be emptied by opening it for reading with O_TRUNC.
    for mask, value in [(os.O_TRUNC, 0), (os.O_ACCMODE, os.O_WRONLY), (os.O_ACCMODE, os.O_RDWR)]:
        yield "openat", [_Condition(2, _MASKED_EQUALS, mask, value)]


def _restrict_calls(seccomp: ctypes.CDLL) -> None:
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(_FAIL_WITH | errno.EACCES))
    # The flags of clone3 cannot be inspected. Told that it does not exist, the C library makes threads with clone.
    absent: tuple[int, str, list[_Condition]] = (_FAIL_WITH | errno.ENOSYS, "clone3", [])
    for action, name, conditions in [absent, *((_ALLOW, *allowed) for allowed in _allowed_calls())]:
        if (number := seccomp.seccomp_syscall_resolve_name(name.encode())) >= 0:
            array = (_Condition * len(conditions))(*conditions)
            seccomp.seccomp_rule_add_array(rules, action, number, len(conditions), array)
    if failure := seccomp.seccomp_load(rules):
        raise OSError(f"the kernel does not offer seccomp ({os.strerror(-failure)})")


def _fault(readable: list[str], scratch: str, protected: list[str]) -> str:
    """What a confined process can still do that it must not, if anything."""
    supervisor = os.getppid()
    try:
        confine(readable, scratch)
        os.mkdir(os.path.join(scratch, f"test-{os.getpid()}"))
    except OSError as error:
        return str(error)

    def opening(path: str) -> Callable[[], object]:
        return lambda: os.open(path, os.O_RDONLY)

    attempts = {f"read {path}": opening(path) for path in [*protected, f"/proc/{supervisor}/environ"]}
    attempts["write outside its folder"] = lambda: os.open(f"{scratch}/../outside", os.O_WRONLY | os.O_CREAT)
    attempts["open a TCP socket"] = socket.socket
    attempts["open a UDP socket"] = lambda: socket.socket(type=socket.SOCK_DGRAM)
    attempts["open a local socket"] = lambda: socket.socket(socket.AF_UNIX)
    attempts["signal the supervisor"] = lambda: os.kill(supervisor, 0)
    attempts["start a process"] = lambda: os.fork() or os._exit(0)
    for what, attempt in attempts.items():
        try:
            attempt()
        except OSError:
            continue
        return f"confined code could still {what}"
    return ""


if __name__ == "__main__":
    print(json.dumps(_fault(**json.loads(sys.argv[1]))))
