package callerstate

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/programs"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox"
	"github.com/azshelter/azshelter/services/exec/internal/tool"
)

// caBundleVariables are the environment variables from which common programs read the path of their CA bundle.
var caBundleVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
}

// SandboxProfile is a sandbox with the environment of the processes that start in it. It is immutable.
type SandboxProfile struct {
	Rules      sandbox.Rules
	SearchPath programs.SearchPath
	// Hosts is the allowlist of the egress proxy. It is empty for a tool, and for a profile without network access.
	Hosts []string
	// Installation is set only for a credentialed tool.
	Installation tool.Installation

	env []string
	// sandbox is nil if commands run unconfined.
	sandbox *sandbox.Sandbox
	// launcher is set for a credentialed tool, unless the workspace is ephemeral.
	launcher tool.Launcher
}

// OpenGroup returns a process group for one call. See [sandbox.Sandbox.Open] for the parameters.
func (p *SandboxProfile) OpenGroup(onLimitExceeded func(error), proxy sandbox.Proxy) (process.Group, error) {
	if p.sandbox == nil {
		return &process.Unconfined{}, nil
	}
	open := p.sandbox.Open
	if p.launcher != nil {
		open = p.launcher.Open
	}
	group, err := open(onLimitExceeded, proxy)
	if err != nil {
		return nil, newSandboxError(err)
	}
	return group, nil
}

// BuildEnv returns the profile's environment with overrides. If caBundlePath is not empty, programs trust that file.
func (p *SandboxProfile) BuildEnv(overrides map[string]string, caBundlePath string) []string {
	env := withVariables(p.env, overrides)
	if caBundlePath == "" {
		return env
	}
	for _, name := range caBundleVariables {
		env = withVariable(env, name, caBundlePath)
	}
	return env
}

// enableProxy directs the profile's programs to their call's proxy.
func (p *SandboxProfile) enableProxy() {
	p.Rules.Proxied = true
	noProxy := ""
	if p.Rules.Build {
		noProxy = "localhost,127.0.0.1,::1"
	}
	proxyURL := "http://" + sandbox.ProxyAddress.String()
	for name, value := range map[string]string{"HTTPS_PROXY": proxyURL, "HTTP_PROXY": proxyURL, "NO_PROXY": noProxy} {
		p.env = withVariable(p.env, name, value)
		p.env = withVariable(p.env, strings.ToLower(name), value)
	}
}

// grantServiceCABundle makes programs trust the service's SSL_CERT_FILE, which may have the CA of an upstream proxy
// that intercepts TLS.
func (p *SandboxProfile) grantServiceCABundle() {
	path := os.Getenv("SSL_CERT_FILE")
	if !filepath.IsAbs(path) || p.Rules.Write.CanRedirect(path) {
		return
	}
	p.Rules.Read = append(p.Rules.Read, paths.Resolve(path))
	p.env = p.BuildEnv(nil, path)
}

func (p *SandboxProfile) close() {
	if p.launcher != nil {
		p.launcher.Close()
	}
	if p.sandbox != nil {
		p.sandbox.Close()
	}
}

func newSandboxError(cause error) error {
	return errcode.Internal.Rejectf("Could not set up the sandbox: %v.", cause)
}
