package main

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
)

// longHelpTexts are the help texts that do not fit in a struct tag, which cannot span lines. A flag refers to one as
// help:"@key". They are not kong.Vars because kong interpolates every variable for every flag at start-up.
var longHelpTexts = map[string]string{
	"@allow-commands": "Programs that shell_execute may start.",
	"@allow-patterns": "Regular expressions that allow programs; each matches a whole name.",
	"@azure":          "The Azure tools' access level. Default: full without a whitelist, and none with one.",
	"@azure-cli": "Where azure_cli runs: cloudshell or sandbox. " +
		"With read-only access or the service's identity it is always the sandbox.",
	"@timeout": "A call's default timeout, in seconds.",
	"@directory": "The working directory. Default: the current directory if the service allows it, or else the " +
		"service's default.",
	"@landlock-abi": "The highest Landlock ABI version to use, to emulate an older kernel; 0 emulates one without " +
		"Landlock.",
	"@max-timeout":  "The maximum timeout, in seconds.",
	"@output-limit": "Maximum bytes per stream in a result, up to 16 MiB.",
	"@env":          "Environment variables that commands inherit.",
	"@policy":       "The authentication and authorization policy. It is reloaded on change.",
	"@protected-paths": "Write-protected names at the top of each workspace directory, replacing the default list; .git means " +
		"the hooks and configuration of every repository. Empty disables protection.",
	"@run-tls-ca": "The server's CA bundle. If unset, loopback uses plain text and other addresses use the system's CAs.",
	"@sandbox":    "required, or optional to run commands unconfined where the system has no sandbox.",
	"@serve-tls-ca": "The CA bundle for the other services. If unset, loopback uses plain text and other addresses use the " +
		"system's CAs.",
	"@shutdown-delay":  "Part of the grace period that still accepts calls, while a load balancer updates.",
	"@tls-cert":        "The listener's PEM certificate chain. It is reloaded on change.",
	"@token-audiences": "Audiences for which commands in Cloud Shell may get a token, replacing the default list.",
	"@workspace": "Directories that commands may read and write; the first is the default. If unset, they may only read " +
		"the current one. Each authenticated caller gets a subdirectory.",
}

// expandLongHelpTexts replaces each reference to longHelpTexts in the parser's model.
func expandLongHelpTexts(parser *kong.Kong) error {
	return kong.Visit(parser.Model, func(node kong.Visitable, next kong.Next) error {
		flag, isFlag := node.(*kong.Flag)
		if !isFlag || !strings.HasPrefix(flag.Help, "@") {
			return next(nil)
		}
		text, found := longHelpTexts[flag.Help]
		if !found {
			return fmt.Errorf("--%s: longHelpTexts has no key %q", flag.Name, flag.Help)
		}
		flag.Help = text
		return next(nil)
	})
}
