package process

// Denial is an operation that a process attempted and was denied.
type Denial struct {
	Action Action
	// Target is the operation's path or address, if it has one.
	Target string
}

// Action is a kind of operation that can be denied.
type Action int

const (
	// ExecProgram is executing a program that is not whitelisted.
	ExecProgram Action = iota
	// ExecWritableFile is executing a file that commands can write.
	ExecWritableFile
	// ExecRestrictedProgram is executing a program with argument rules as a subprocess.
	ExecRestrictedProgram
	// ExecFromTool is starting a subprocess from a credentialed tool such as az.
	ExecFromTool
	// LoadCode is mapping a file with PROT_EXEC.
	LoadCode
	// Read is reading a file or listing a directory.
	Read
	// Write is creating, modifying or removing a file.
	Write
	// Open is a Read or a Write, when the error message does not say which.
	Open
	// HardLink is creating a hard link.
	HardLink
	// WriteProtected is modifying a write-protected path. Target is the text of a protect.DeniedError.
	WriteProtected
	// OpenRepository is git opening a repository whose root it cannot read.
	OpenRepository
	// GitSigning is git starting a program to sign a commit or tag.
	GitSigning
	// OpenSocket is creating any socket, in a command that has no network access.
	OpenSocket
	// OpenUDPSocket is creating a datagram socket.
	OpenUDPSocket
	// DirectConnect is connecting without going through the proxy.
	DirectConnect
	// Listen is binding or listening on a socket.
	Listen
	// ConnectHost is a proxy request for a host that is not allowed.
	ConnectHost
	// ConnectPrivateAddress is a proxy request for a host that resolves to a non-public address.
	ConnectPrivateAddress
	// ConnectFailed is a proxy request that was allowed but failed. Target includes the cause.
	ConnectFailed
	// OpenNamedSocket is binding or connecting to a Unix socket by name.
	OpenNamedSocket
	// AccessOtherProcess is signalling or modifying a process outside the call.
	AccessOtherProcess
	// OrphanKilled reports that a process was killed because it was still running when the call ended.
	OrphanKilled
)
