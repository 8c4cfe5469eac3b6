"""Prepended to the code that runs az. It consumes argv[1]: az's package directory, or ''."""

import ctypes
import sys

LANDLOCK_CREATE_RULESET, LANDLOCK_RESTRICT_SELF, LANDLOCK_EXECUTE = 444, 446, 1


def deny_exec() -> None:
    """Deny execve: az starts Python again for pip, which would import from the workspace."""
    syscall = ctypes.CDLL(None).syscall
    handled_access = ctypes.c_uint64(LANDLOCK_EXECUTE)
    ruleset = syscall(LANDLOCK_CREATE_RULESET, ctypes.byref(handled_access), ctypes.c_size_t(8), 0)
    if ruleset < 0 or syscall(LANDLOCK_RESTRICT_SELF, ruleset, 0) != 0:
        sys.exit("could not apply the Landlock ruleset that denies az other programs")


deny_exec()
# psutil is optional. With it, az crashes on any KEY=VALUE argument if /proc is unreadable.
sys.modules["psutil"] = None  # type: ignore[assignment]
package_directory = sys.argv.pop(1)
if package_directory:
    sys.path.insert(0, package_directory)
