package az

import (
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/internal/textlimit"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/tool"
)

const (
	maxCABundleBytes = 64 << 10
	maxFileBytes     = 1 << 20
	maxVariableBytes = 4 << 10
)

// None of these files and environment variables can make az load code.
var (
	allowedFiles     = []string{profileFile, "clouds.config", "msal_token_cache.json"}
	allowedVariables = []string{
		"ACC_CLOUD", "AZURE_CLOUD_NAME", "IDENTITY_ENDPOINT", "IDENTITY_HEADER", "MSI_ENDPOINT", "MSI_SECRET",
	}
)

// Authorize implements [tool.Tool].
func (*Tool) Authorize(profile *policy.Profile) (grant string, err error) {
	if !profile.Azure.IsEnabled() {
		return "", errcode.CommandNotAllowed.Rejectf("Command not allowed: az. Your profile has no access to Azure.")
	}
	return "azure: " + string(profile.Azure), nil
}

// Validate implements [tool.Tool]. It enforces the limits that exec.proto documents for AzureCli.
func (*Tool) Validate(args []string, env map[string]string, credentials tool.Credentials) error {
	rejectf := errcode.InvalidRequest.Rejectf
	switch {
	case len(args) == 0 || args[0] != "az":
		return rejectf(`With azure_cli, the command must begin with "az".`)
	case len(env) > 0:
		return rejectf("With azure_cli, the request may set only azure_cli.variables.")
	case len(credentials.CABundle) > maxCABundleBytes:
		return rejectf("azure_cli.authorities is over the limit of %d bytes.", maxCABundleBytes)
	}
	for name, content := range credentials.Files {
		if !slices.Contains(allowedFiles, name) {
			return rejectf("azure_cli.files has %s, and may have only %s.",
				textlimit.Excerpt(name), strings.Join(allowedFiles, ", "))
		}
		if len(content) > maxFileBytes {
			return rejectf("The file %s is over the limit of %d bytes.", name, maxFileBytes)
		}
	}
	for name, value := range credentials.Env {
		if !slices.Contains(allowedVariables, name) {
			return rejectf("azure_cli.variables has %s, and may have only %s.",
				textlimit.Excerpt(name), strings.Join(allowedVariables, ", "))
		}
		if len(value) > maxVariableBytes || strings.ContainsRune(value, 0) {
			return rejectf("The variable %s contains a zero byte or is over the limit of %d bytes.", name, maxVariableBytes)
		}
	}
	return nil
}
