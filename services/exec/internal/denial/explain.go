// Package denial reports to the caller what the sandbox denied, and which setting would allow it.
//
// The supervisor and the proxy record their own denials. Landlock reports a denial only to the process, so those are
// inferred from the command's stderr and confirmed against the sandbox rules.
package denial

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/programs"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
)

const maxNoteCount = 5

var dnsErrorPattern = regexp.MustCompile(`(?i)resol(ve|ution)|lookup|getaddrinfo|EAI_AGAIN|udp|dgram`)

// Context describes one sandbox in which a command ran.
type Context struct {
	Rules     sandbox.Rules
	Directory string
	Path      programs.SearchPath
	// IsTool marks the sandbox of a credentialed tool, where the whitelist does not apply and no program can start.
	IsTool bool
}

// Explainer formats denials as notes for the caller.
type Explainer struct {
	// Source selects the setting names.
	Source setting.Source
	// IsMultiCaller means that authentication is enabled, so that no setting can grant /proc.
	IsMultiCaller bool
	// ToolExecHint follows the denial of a program that a credentialed tool tried to start.
	ToolExecHint string
}

// Explain returns notes on the first denials that affected a call. recorded is what the supervisor and the proxy
// denied; other denials are inferred from stderr.
func (e Explainer) Explain(contexts []Context, recorded []process.Denial, stderr []byte, hasFailed bool) []string {
	if hasFailed && bytes.Contains(stderr, []byte("gpg failed to sign")) {
		// Allowing the operations that git was denied before this would not make signing work.
		return []string{e.formatDenial(process.Denial{Action: process.GitSigning})}
	}
	denials := selectRelevant(recorded, stderr, hasFailed)
	for _, context := range contexts {
		for _, inferred := range context.inferFromStderr(stderr) {
			hasSameTarget := func(denial process.Denial) bool {
				return denial.Target == inferred.Target ||
					denial.Target != "" && filepath.Join(context.Directory, denial.Target) == inferred.Target
			}
			if !slices.ContainsFunc(denials, hasSameTarget) {
				denials = append(denials, inferred)
			}
		}
	}
	var notes []string
	for _, denial := range denials {
		note := e.formatDenial(denial)
		if len(notes) < maxNoteCount && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}

// selectRelevant omits the denials that had no visible effect, since many programs try an operation and fall back.
func selectRelevant(recorded []process.Denial, stderr []byte, hasFailed bool) (relevant []process.Denial) {
	hasPermissionError := permissionErrorPattern.Match(stderr)
	for _, denial := range recorded {
		var isRelevant bool
		switch denial.Action {
		case process.OrphanKilled, process.WriteProtected:
			isRelevant = true
		case process.OpenUDPSocket:
			// Many programs open one only to detect IPv6 support.
			isRelevant = dnsErrorPattern.Match(stderr) && !slices.ContainsFunc(recorded, isProxyDenial)
		case process.DirectConnect:
			isRelevant = hasFailed || hasPermissionError
		case process.HardLink:
			isRelevant = hasPermissionError
		case process.Write, process.OpenNamedSocket:
			// libuuid tries uuidd first, and works without it.
			isRelevant = (hasFailed || hasPermissionError) && denial.Target != "/run/uuidd/request"
		default:
			isRelevant = isProxyDenial(denial) || hasFailed || len(stderr) > 0
		}
		if isRelevant {
			relevant = append(relevant, denial)
		}
	}
	return relevant
}

func isProxyDenial(denial process.Denial) bool {
	action := denial.Action
	return action == process.ConnectHost || action == process.ConnectPrivateAddress || action == process.ConnectFailed
}
