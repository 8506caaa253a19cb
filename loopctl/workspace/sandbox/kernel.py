"""Linux's own confinement, called directly: namespaces, Landlock and seccomp.

All but `landlock_version` runs in a new process between fork and exec, and cannot be undone.
"""

import ctypes
import errno
import fcntl
import os
import socket
import struct
import sys
from collections.abc import Collection, Iterable, Sequence

# Landlock's rights over files, from <linux/landlock.h>.
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1 << 0, 1 << 1, 1 << 2, 1 << 3
TRUNCATE, IOCTL_DEV, RESOLVE_UNIX = 1 << 14, 1 << 15, 1 << 16
EVERYTHING = (1 << 17) - 1
_OF_A_FILE = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV | RESOLVE_UNIX
_ABSTRACT_SOCKETS, _SIGNALS = 1 << 0, 1 << 1
# The versions of Landlock that first governed these.
TRUNCATION_SINCE, SCOPES_SINCE, UNIX_SOCKETS_SINCE = 3, 6, 9
_RIGHTS_BY_VERSION = {1: 13, 2: 14, TRUNCATION_SINCE: 15, 5: 16, UNIX_SOCKETS_SINCE: 17}

# System calls numbered alike on every architecture.
_IO_URING_SETUP, _MOUNT_SETATTR, _CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 425, 442, 444, 445, 446
# The others: a machine's AUDIT_ARCH value, then its numbers for socket and keyctl.
ARCHITECTURES = {"x86_64": (0xC000003E, 41, 250), "aarch64": (0xC00000B7, 198, 219)}

_NEW_MOUNTS, _NEW_IPC, _NEW_USER, _NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x40000000
_AT_FDCWD, _AT_RECURSIVE, _MS_BIND, _READ_ONLY = -100, 0x8000, 0x1000, 1
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _CAPABILITY_VERSION = 22, 38, 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, *arguments: int | bytes | None) -> int:
    words = (ctypes.c_long(value) if isinstance(value, int) else value for value in arguments)
    result: int = getattr(_libc, name)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def landlock_version() -> int:
    """0 where there is no Landlock."""
    try:
        return _call("syscall", _CREATE_RULESET, None, 0, 1) if sys.platform == "linux" else 0
    except OSError:
        return 0


def enter_namespaces(writable: Sequence[str], *, network: bool) -> None:
    """Get a loopback, shared memory and terminals of our own, and make every other mount read-only."""
    user, group = os.geteuid(), os.getegid()
    _call("unshare", _NEW_USER | _NEW_MOUNTS | _NEW_IPC | (0 if network else _NEW_NETWORK))
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, content in maps.items():
        file = os.open(f"/proc/self/{name}", os.O_WRONLY)
        os.write(file, content.encode())
        os.close(file)
    if not network:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    _change_mount(b"/", _AT_RECURSIVE, add=_READ_ONLY)
    for folder in map(os.fsencode, writable):
        _call("mount", folder, folder, None, _MS_BIND, None)
        _change_mount(folder, 0, remove=_READ_ONLY)
    _call("mount", b"tmpfs", b"/dev/shm", b"tmpfs", 0, None)
    _call("mount", b"devpts", b"/dev/pts", b"devpts", 0, b"newinstance,ptmxmode=0666")
    os.chdir(os.getcwd())  # noqa: PTH109 (we still stand on the read-only mount underneath)


def _change_mount(path: bytes, flags: int, add: int = 0, remove: int = 0) -> None:
    change = struct.pack("4Q", add, remove, 0, 0)
    _call("syscall", _MOUNT_SETATTR, _AT_FDCWD, path, flags, change, len(change))


def drop_privileges() -> None:
    """Root included: with no new privileges, exec does not give its capabilities back."""
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("capset", struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24))


def allow_paths(rules: Iterable[tuple[str, int]], version: int) -> None:
    """Allow only these rights beneath these paths, and no signal or abstract socket beyond ourselves."""
    known = (1 << max(count for since, count in _RIGHTS_BY_VERSION.items() if since <= version)) - 1
    ruleset = _new_ruleset(known, _ABSTRACT_SOCKETS | _SIGNALS if version >= SCOPES_SINCE else 0)
    for path, rights in rules:
        try:
            try:
                place = os.open(path, os.O_PATH | os.O_DIRECTORY)
            except NotADirectoryError:
                place, rights = os.open(path, os.O_PATH), rights & _OF_A_FILE
        except (FileNotFoundError, PermissionError):
            continue
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights & known, place), 0)
        os.close(place)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)


def close_abstract_sockets() -> None:
    """Sharing the host's network shares these too, and X11 and D-Bus may listen on them."""
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("syscall", _RESTRICT_SELF, _new_ruleset(0, _ABSTRACT_SOCKETS), 0)


def _new_ruleset(file_rights: int, scopes: int) -> int:
    handled = struct.pack("3Q", file_rights, 0, scopes)
    return _call("syscall", _CREATE_RULESET, handled, len(handled), 0)


def allow_sockets(families: Collection[int]) -> None:
    """Allow only sockets of these families. Also bar the keyring, and io_uring, which could open others."""
    architecture, socket_call, keyctl_call = ARCHITECTURES[os.uname().machine]
    load, equal, at_least, answer = 0x20, 0x15, 0x35, 0x06  # classic BPF
    allow, fail = 0x7FFF0000, 0x50000

    def answer_if(test: int, value: int, result: int, holds: bool = True) -> list[tuple[int, ...]]:
        return [(test, int(not holds), int(holds), value), (answer, 0, 0, result)]

    program = [
        (load, 0, 0, 4),  # the architecture: another one would number its calls differently
        *answer_if(equal, architecture, fail | errno.ENOSYS, holds=False),
        (load, 0, 0, 0),  # the call
        *answer_if(at_least, 0x40000000, fail | errno.ENOSYS),  # x32
        *answer_if(equal, _IO_URING_SETUP, fail | errno.ENOSYS),
        *answer_if(equal, keyctl_call, fail | errno.ENOSYS),
        *answer_if(equal, socket_call, allow, holds=False),
        (load, 0, 0, 16),  # its first argument
        *(step for family in families for step in answer_if(equal, family, allow)),
        (answer, 0, 0, fail | errno.EAFNOSUPPORT),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    _call("prctl", _PR_SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)
