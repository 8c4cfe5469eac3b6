package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/azshelter/azshelter/cmd/azshelter/internal/lifecycle"
	"github.com/azshelter/azshelter/cmd/azshelter/internal/reaper"
	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/internal/telemetry"
)

// admissionFlags configure authentication, authorization and auditing.
type admissionFlags struct {
	Policy string `type:"path" placeholder:"FILE" help:"@policy"`

	AuditLog string `default:"stderr" placeholder:"stderr|FILE|off" help:"Where to write one JSON line per call."`
}

// serverRuntime is what the services of one process share: lifecycle, logging, admission control and telemetry.
type serverRuntime struct {
	*lifecycle.Manager
	log       *slog.Logger
	warnings  envWarnings
	admission *admission.Controller
	telemetry *telemetry.Telemetry
	// secretPaths are the files of this process that commands must neither read nor write.
	secretPaths []string
	// writeProtectedPaths are the files that this process trusts, which commands must not write.
	writeProtectedPaths []string
}

// runtimeOptions are the parameters of newRuntime that differ between commands.
type runtimeOptions struct {
	serviceName string // OpenTelemetry's service.name
	gracePeriod time.Duration
	admission   admissionFlags
	profile     profileFlags
	// listener is nil if the process has no TCP listener. Its only client started it, and so is the local user.
	listener *listenerFlags
}

// newRuntime loads the policy, opens the audit log, and starts telemetry and signal handling. The caller must call close.
func newRuntime(ctx context.Context, options runtimeOptions, log *slog.Logger, warnings envWarnings) (*serverRuntime, error) {
	source, err := options.profile.openPolicySource(options.admission.Policy)
	if err != nil {
		return nil, err
	}
	hasListener := options.listener != nil
	if !hasListener && !hasLocalProfile(source.Current()) {
		return nil, fmt.Errorf("no profile in %s matches the user who starts azshelter: add `match: {subjects: [local]}` to one",
			options.admission.Policy)
	}
	rt := &serverRuntime{log: log, warnings: warnings}
	auditLog, err := rt.openAuditLog(options.admission.AuditLog)
	if err != nil {
		return nil, err
	}
	hasAdminListener := hasListener && options.listener.AdminListen != ""
	rt.telemetry, err = telemetry.Start(ctx, options.serviceName, hasAdminListener, log)
	if err != nil {
		return nil, err
	}
	rt.Manager = lifecycle.NewManager(ctx, options.gracePeriod)
	isAuthRequired := hasListener && source.Current().RequiresAuth()
	rt.admission = admission.New(source, isAuthRequired, auditLog, log)
	rt.watchPolicy(source)
	go reaper.ReapOrphans(rt.Context())
	if hasListener && options.listener.TLSKey != "" {
		rt.secretPaths = append(rt.secretPaths, options.listener.TLSKey)
		rt.writeProtectedPaths = append(rt.writeProtectedPaths, options.listener.TLSCert)
	}
	return rt, nil
}

// hasLocalProfile reports whether a profile matches the unauthenticated local user.
func hasLocalProfile(p *policy.Policy) bool {
	profile, _ := p.MatchProfile(auth.Local)
	return profile != nil
}

// watchPolicy write-protects the policy file, if there is one, and reloads it when it changes.
func (rt *serverRuntime) watchPolicy(source *policy.Source) {
	if source.Path != "" {
		rt.writeProtectedPaths = append(rt.writeProtectedPaths, source.Path)
		go source.Watch(rt.Context(), rt.log)
	}
}

// openAuditLog opens the destination given by --audit-log. It returns nil for "off".
func (rt *serverRuntime) openAuditLog(destination string) (*audit.Log, error) {
	switch destination {
	case "off":
		return nil, nil
	case "stderr":
		return audit.New(os.Stderr, rt.log), nil
	}
	file := audit.File(destination)
	// An empty write checks that the file can be opened.
	if _, err := file.Write(nil); err != nil {
		return nil, fmt.Errorf("opening AZSHELTER_AUDIT_LOG: %w", err)
	}
	rt.secretPaths = append(rt.secretPaths, destination)
	return audit.New(file, rt.log), nil
}

// logStartup logs the status of the tools, given as slog key-value pairs, and then rt.warnings.
func (rt *serverRuntime) logStartup(toolStatuses ...any) {
	rt.log.Info("tools", toolStatuses...)
	for _, warning := range rt.warnings {
		rt.log.Warn(warning)
	}
}

// close shuts down the servers and services, and then flushes telemetry.
func (rt *serverRuntime) close() {
	rt.Shutdown()
	rt.telemetry.Close()
}
