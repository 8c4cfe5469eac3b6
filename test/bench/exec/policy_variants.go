//go:build linux

package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/azshelter/azshelter/test/harness"
	"github.com/azshelter/azshelter/test/issuer"
)

var policyWorkloads = []workload{
	{name: "echo hi over HTTP", command: echo.command, stdout: echo.stdout, roundCount: 100, samplesPerRound: 20},
	{
		name: "echo hi over HTTP, 8 in flight", command: echo.command, stdout: echo.stdout,
		roundCount: 15, samplesPerRound: 1, inFlightCount: 8,
	},
}

// startPolicyVariants starts an HTTP server with no optional features, and servers with authentication,
// a policy, audit, tracing and metrics, with policies of increasing size.
func (s *servers) startPolicyVariants() ([]variant, error) {
	tokenIssuer := issuer.Start()
	collector := harness.StartCollector()
	s.stopFuncs = append(s.stopFuncs, func() error {
		tokenIssuer.Close()
		collector.Close()
		return nil
	})
	plain, err := s.newProcessConfig().WithEnv("AZSHELTER_AUDIT_LOG=off").StartServer("http")
	if err != nil {
		return nil, err
	}
	s.stopFuncs = append(s.stopFuncs, plain.Stop)
	variants := []variant{{name: "all disabled", run: shellExecute.newRunner(harness.NewHTTPClient(plain.Address))}}

	for _, size := range []struct {
		name                       string
		profileCount, programCount int
	}{{"all enabled", 1, 0}, {"and 500 profiles", 500, 0}, {"and 300 programs", 500, 300}} {
		file := filepath.Join(s.tempDirectory, size.name)
		if err := os.WriteFile(file, buildPolicy(tokenIssuer.URL, size.profileCount, size.programCount), 0o600); err != nil {
			return nil, err
		}
		server, err := s.newProcessConfig().WithEnv("ALLOW_COMMANDS=", "AZSHELTER_POLICY="+file, "AZSHELTER_AUDIT_LOG="+file+".log",
			"OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "AZSHELTER_ADMIN_LISTEN=localhost:0").StartServer("http")
		if err != nil {
			return nil, err
		}
		s.stopFuncs = append(s.stopFuncs, server.Stop)
		token := tokenIssuer.Token("bench", issuer.Claims{"roles": []string{fmt.Sprint(size.profileCount - 1)}})
		transport := &http.Transport{MaxIdleConnsPerHost: 16}
		client := harness.NewHTTPClientWithTransport(server.Address, transport, http.Header{"Authorization": {"Bearer " + token}})
		variants = append(variants, variant{name: size.name, run: shellExecute.newRunner(client)})
	}
	return variants, nil
}

// buildPolicy returns a policy with a profile for each role from 0 to profileCount-1.
// The last profile allows extraProgramCount additional programs.
func buildPolicy(issuerURL string, profileCount, extraProgramCount int) []byte {
	text := fmt.Appendf(nil, "issuers: [{name: idp, url: %q, audience: %s}]\nprofiles:\n", issuerURL, issuer.Audience)
	installed, _ := filepath.Glob("/usr/bin/[a-z]*")
	for role := range profileCount {
		commands := whitelist
		if role == profileCount-1 && extraProgramCount > 0 {
			commands += "," + strings.Join(installed[:min(extraProgramCount, len(installed))], ",")
		}
		text = fmt.Appendf(text,
			"- {name: p%d, match: {roles: ['idp:%[1]d']}, limits: {callsPerMinute: 1000000}, commands: [%s]}\n",
			role, commands)
	}
	return text
}
