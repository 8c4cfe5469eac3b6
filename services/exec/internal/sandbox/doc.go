// Package sandbox starts programs so that they, and all their descendants, can execute only granted programs, access
// only granted files, and reach no socket or process outside their own call. In this package a "call" is one Run or
// Stream RPC; a system call is always named as such.
//
// It needs no privilege, namespace or cgroup, and uses the same mechanism on every kernel from Linux 5.15:
//
//   - A launcher (launcher.go) is a thread of the service that has restricted itself with Landlock and seccomp. The
//     processes that it forks inherit both. It serves one call at a time and returns to a pool when that call's
//     processes have exited, so starting a process costs little more than fork and exec.
//   - The seccomp filter (filter.go) allows the system calls that Landlock governs or that affect only the calling
//     process (allowed_syscalls.go), and delegates a few to the launcher's supervisor.
//   - The supervisor (supervisor.go) is an unrestricted thread. It checks signals and executable mappings, and emulates
//     the file modifications that Landlock cannot check. Where paths are write-protected, it emulates every file
//     modification (guarded_*.go). The thread whose system call it handles is the target.
//   - Package virtualnet gives a call that has network access a private loopback network, whose only egress is the
//     call's proxy (sockets.go).
//   - A group (group.go) tracks every process group of a call in order to signal and kill them. Its watchdog
//     (watchdog.go) enforces Limits.
//   - A ForkServer (fork_server.go) is a process that keeps running between calls, and forks once for each.
//
// To allow a system call unconditionally, add it to allowedSyscalls. To check its register arguments, add a rule in
// filter.go. To check anything else, add it to handlers in supervisor.go.
//
// docs/security.md lists what the sandbox does not protect.
package sandbox
