package denial

import (
	"fmt"
	"strings"

	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
)

const proxyHint = "A command reaches only the hosts of its rule in the policy file, through the proxy in HTTPS_PROXY"

func (e Explainer) formatDenial(denial process.Denial) string {
	sprintf := e.Source.Sprintf
	target := denial.Target
	switch denial.Action {
	case process.ExecProgram:
		return sprintf("The sandbox denied permission to run %q. Listing it in %s would allow it.", target, setting.Commands)
	case process.ExecWritableFile:
		return sprintf("The sandbox denied permission to run %q, which commands can rewrite. "+
			"That needs the first program of the stage to be in %s.", target, setting.BuildCommands)
	case process.ExecRestrictedProgram:
		return sprintf("The sandbox denied permission to run %q, which has argument rules. "+
			"Only a stage of the request can start it.", target)
	case process.ExecFromTool:
		return sprintf("The sandbox denied permission to run %q. %s", target, e.ToolExecHint)
	case process.LoadCode:
		return sprintf("The sandbox denied permission to load code from %q. Only a command in %s may do that.",
			target, setting.BuildCommands)

	case process.Read, process.Write, process.Open:
		verb := fileVerbs[denial.Action]
		return sprintf("The sandbox denied permission to %s %q. %s", verb, target, e.formatFileHint(denial.Action, target))
	case process.HardLink:
		return sprintf("The sandbox denied a hard link to %q, which commands may not change. Copy the file instead.", target)
	case process.WriteProtected:
		return sprintf("The sandbox denied a change: %s. The user can make it outside the sandbox.", target)
	case process.OpenRepository:
		return sprintf("The sandbox denied git access to the repository at %q, of which only a part is granted. "+
			"Adding that directory to %s would allow it, or to %s for reading.", target, setting.Workspace, setting.ReadPaths)
	case process.GitSigning:
		return "git is configured to sign, and the sandbox denies access to the user's keys. Ask the user to sign it, " +
			"or, if no signature is required, pass --no-gpg-sign to commit or --no-sign to tag."

	case process.OpenSocket:
		return "The sandbox denied a network socket. A command has no network unless its rule in the policy file lists hosts."
	case process.OpenUDPSocket:
		return "The sandbox denied UDP, and so DNS. " + proxyHint + ", which resolves host names."
	case process.DirectConnect:
		return sprintf("The sandbox denied a direct connection to %s. %s; a build command also reaches its own call's listeners.",
			target, proxyHint)
	case process.Listen:
		return sprintf("The sandbox denied permission to listen on a port. Only a command in %s may, for its own processes.",
			setting.BuildCommands)
	case process.ConnectHost:
		return sprintf("The sandbox denied permission to connect to %q. "+
			"Adding that to the hosts of the command's rule in the policy file would allow it.", target)
	case process.ConnectPrivateAddress:
		return sprintf("The sandbox denied permission to connect to %s, which is not a public address. "+
			"Adding that address to the hosts of the command's rule in the policy file would allow it.", target)
	case process.ConnectFailed:
		return sprintf("The proxy could not connect to %s.", target)
	case process.OpenNamedSocket:
		return sprintf("The sandbox denied the Unix socket %q. "+
			"Commands have only pipes and socket pairs, and no setting changes that.", target)

	case process.OrphanKilled:
		return "Processes that the command left in the background were killed when it ended. " +
			"No process keeps running after its call, so wait for them within the command."
	default:
		return "The sandbox denied permission to reach a process outside this call. No setting changes that."
	}
}

var fileVerbs = map[process.Action]string{process.Read: "read", process.Write: "change", process.Open: "open"}

// formatFileHint returns the remediation for a denied Read, Write or Open of path.
func (e Explainer) formatFileHint(action process.Action, path string) string {
	isProc := procPaths.Contains(path)
	isKernelFile := isProc || strings.HasPrefix(path, "/sys/")
	switch {
	case strings.HasPrefix(path, "/dev/shm/"):
		return "Commands have a private /dev/shm, for shm_open and sem_open only; use $TMPDIR."
	case strings.HasPrefix(path, "/dev/"):
		return fmt.Sprintf("Commands have no terminal, and can only read and write the devices %s.",
			strings.Join(process.Devices, ", "))
	case isKernelFile && action == process.Write:
		return "Commands cannot change the kernel's settings."
	case isProc && e.IsMultiCaller:
		return "Authenticated callers cannot be granted /proc, which shows other callers' processes."
	case isProc:
		return e.Source.Sprintf("Adding /proc to %s would allow reading it, and show commands the arguments of every process.",
			setting.ReadPaths)
	case isKernelFile || action == process.Read:
		return e.Source.Sprintf("Adding its directory to %s would allow it.", setting.ReadPaths)
	case action == process.Write:
		return e.Source.Sprintf("Adding its directory to %s would allow it; $TMPDIR is always writable.", setting.Workspace)
	}
	return e.Source.Sprintf("Adding its directory to %s would allow reading it; adding it to %s would allow writing it.",
		setting.ReadPaths, setting.Workspace)
}
