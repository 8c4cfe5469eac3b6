package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/azshelter/azshelter/internal/limits"
)

// Profile is the permissions and limits of the callers that it matches.
type Profile struct {
	Name  string `yaml:"name"`
	Match Match  `yaml:"match"`

	Azure AzureAccess `yaml:"azure"`
	// AzureIdentity is "service" if callers use the service's Azure identity instead of their own.
	AzureIdentity string `yaml:"azureIdentity"`
	// AzureHosts are the vaults and storage accounts that may receive Azure tokens.
	AzureHosts []string `yaml:"azureHosts"`

	Commands []Command `yaml:"commands"`
	// Patterns are regular expressions that allow more commands. Their only source is ALLOW_PATTERNS.
	Patterns  []string `yaml:"-"`
	ReadPaths []string `yaml:"readPaths"`
	// Variables are the environment variables that a request may set.
	Variables []string `yaml:"variables"`
	Limits    Limits   `yaml:"limits"`
}

// Match lists callers. Every entry begins with the name of its issuer.
type Match struct {
	Roles    []string `yaml:"roles"`
	Subjects []string `yaml:"subjects"`
}

// AzureAccess is a caller's level of access to Azure. Empty means none.
type AzureAccess string

// The levels of access.
const (
	AzureNone AzureAccess = "none"
	AzureRead AzureAccess = "read"
	AzureFull AzureAccess = "full"
)

// IsEnabled reports whether the caller may use the Azure tools.
func (a AzureAccess) IsEnabled() bool { return a == AzureRead || a == AzureFull }

// Limits override a service's defaults. A zero field keeps the default.
type Limits struct {
	CallsPerMinute        int   `yaml:"callsPerMinute"`
	ConcurrentCommands    int   `yaml:"concurrentCommands"`
	DefaultTimeoutSeconds int   `yaml:"defaultTimeoutSeconds"`
	MaxTimeoutSeconds     int   `yaml:"maxTimeoutSeconds"`
	Processes             int   `yaml:"processes"`
	MemoryMiB             int64 `yaml:"memoryMiB"`
	DiskMiB               int64 `yaml:"diskMiB"`
	OutputMiB             int64 `yaml:"outputMiB"`
}

// ApplyTo returns callLimits with the timeouts that l sets.
func (l Limits) ApplyTo(callLimits limits.CallLimits) limits.CallLimits {
	callLimits.DefaultTimeout = cmp.Or(time.Duration(l.DefaultTimeoutSeconds)*time.Second, callLimits.DefaultTimeout)
	callLimits.MaxTimeout = cmp.Or(time.Duration(l.MaxTimeoutSeconds)*time.Second, callLimits.MaxTimeout)
	return callLimits
}

// Command is the rule for one program.
type Command struct {
	Name string `yaml:"name"`
	// Allow lists argument prefixes. If it is empty, all arguments are allowed.
	Allow [][]string `yaml:"allow"`
	// Hosts are the only hosts that the program may connect to.
	Hosts []string `yaml:"hosts"`
	// Build lets the program execute any file that it can read.
	Build bool `yaml:"build"`

	// Line is the rule's line number in the policy file.
	Line int `yaml:"-"`
}

// UnmarshalYAML accepts a mapping, or a scalar that is the name.
func (c *Command) UnmarshalYAML(node *yaml.Node) error {
	c.Line = node.Line
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&c.Name)
	}
	type withoutMethod Command
	return node.Decode((*withoutMethod)(c))
}

// MatchArgs reports whether the rule allows args, and returns the prefix that matched.
func (c Command) MatchArgs(args []string) (prefix []string, ok bool) {
	for _, prefix := range c.Allow {
		if len(args) >= len(prefix) && slices.Equal(args[:len(prefix)], prefix) {
			return prefix, true
		}
	}
	return nil, len(c.Allow) == 0
}

// FormatPrefixes returns each allowed prefix with the program name, such as "git status".
func (c Command) FormatPrefixes() (prefixes []string) {
	for _, prefix := range c.Allow {
		prefixes = append(prefixes, c.Name+" "+strings.Join(prefix, " "))
	}
	return prefixes
}
