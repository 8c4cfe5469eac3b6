package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/services/exec"
)

type policyCheckCommand struct {
	File string `arg:"" env:"AZSHELTER_POLICY" help:"The policy file."`
}

func (c policyCheckCommand) Run() error {
	loaded, err := policy.Load(c.File)
	if err != nil {
		return err
	}
	if err := loaded.CheckIgnoredEntries(); err != nil {
		return err
	}
	_, err = fmt.Printf("%s is valid. Issuers: %d. Keys: %d. Profiles: %d.\n",
		c.File, len(loaded.Issuers), len(loaded.APIKeys), len(loaded.Profiles))
	return err
}

type policyExplainCommand struct {
	Policy  string     `required:"" placeholder:"FILE" help:"The policy file."`
	Caller  string     `required:"" placeholder:"ISSUER:SUBJECT" help:"The caller's name in the audit log, such as key:ci or local."`
	Roles   stringList `name:"role" placeholder:"ROLE,..." help:"The roles in the caller's token."`
	Command []string   `arg:"" optional:"" passthrough:"partial" help:"The program and its arguments."`
}

func (c policyExplainCommand) Run() error {
	loaded, err := policy.Load(c.Policy)
	if err != nil {
		return err
	}
	caller, err := loaded.ParseCaller(c.Caller, c.Roles)
	if err != nil {
		return err
	}
	profile, matchReason := loaded.MatchProfile(caller)
	if profile == nil {
		return fmt.Errorf("no profile matches %s, so it has no access", caller.Name)
	}
	azureAccess := cmp.Or(profile.Azure, policy.AzureNone)
	fmt.Printf("%s has the profile %q, by %s. Azure: %s.\n", caller.Name, profile.Name, matchReason, azureAccess)
	args := trimDoubleDash(c.Command)
	if len(args) == 0 {
		return nil
	}
	decisions, isAllowed := exec.Explain(profile, args)
	fmt.Println(strings.Join(decisions, "\n"))
	if !isAllowed {
		return errors.New("the command would be rejected")
	}
	return nil
}

// trimDoubleDash removes the leading "--" that kong leaves in a passthrough argument.
func trimDoubleDash(args []string) []string {
	if len(args) > 0 && args[0] == "--" {
		return args[1:]
	}
	return args
}

type keygenCommand struct {
	Name string `arg:"" help:"The caller is then key:NAME."`
}

// Run writes only the key to stdout, so that it can be redirected to a file.
func (c keygenCommand) Run() error {
	key := auth.NewKey()
	entry := fmt.Sprintf("apiKeys:\n  - name: %q\n    sha256: %q\n", c.Name, auth.HashToken(key))
	if _, err := policy.Parse("", []byte(entry+"profiles: []")); err != nil {
		return errors.New("a key's name must be at most 63 letters, digits, '.', '_' and '-', and start with a letter or digit")
	}
	fmt.Fprintf(os.Stderr, "# Add this to the policy, and key:%s to a profile's match.subjects.\n%s", c.Name, entry)
	_, err := fmt.Println(key)
	return err
}
