// Package denylist rejects commands that are known to start other programs. It applies only where there is no
// sandbox. Its rules are the defaults of mcp-shell-server, so that a user who migrates loses no protection. A list of
// options is never complete, which is why the sandbox exists.
package denylist

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/services/exec/internal/errcode"
)

// launchers matches the programs whose purpose is to run other programs or code.
var launchers = regexp.MustCompile(`^(` + strings.Join([]string{
	`sh|bash|dash|zsh|fish|csh|tcsh|ksh|cmd|powershell|pwsh`,
	`python[0-9.]*|perl|ruby|node|php|lua|sed|gdb`,
	`env|xargs|chroot|flock|ionice|nice|nohup|setsid|stdbuf|taskset|time|timeout|unshare|watch|script`,
	`ex|vi|view|vim|less|more|man|pg|mysql|psql|sqlite3|rsync|ssh|zip`,
	`.*\.bat|.*\.cmd`, // Windows passes their arguments to cmd.exe.
}, "|") + `)$`)

var (
	findOptions = regexp.MustCompile(`^-(exec|execdir|ok|okdir|fprint|fprint0|fprintf|fls)$`)
	awkOptions  = regexp.MustCompile(`^-f|^--file|system[\s\\]*\(|[|<>]`)
	tarOptions  = regexp.MustCompile(`^(-I|--(checkpoint-a|to-c|use|rsh))`)
	sortOptions = regexp.MustCompile(`^--co`)
	gitOptions  = regexp.MustCompile(`^--(config-env|exec|upl|rece)|ext::`)
	// cloneOptions pass configuration or an upload program to git clone.
	cloneOptions = regexp.MustCompile(`^(-[a-zA-Z]*[cu]|--u|--co$|--co=|--con)`)

	deniedArguments = map[string]*regexp.Regexp{
		"find": findOptions, "gfind": findOptions, "bfind": findOptions,
		"awk": awkOptions, "gawk": awkOptions, "mawk": awkOptions, "nawk": awkOptions,
		"tar": tarOptions, "gtar": tarOptions, "bsdtar": tarOptions,
		"sort": sortOptions, "git": gitOptions,
	}
	// shellSyntax is denied in every argument, since a program may pass one to a shell.
	shellSyntax = regexp.MustCompile("[;`\r\n]|&&|\\|\\|")
)

// Check returns an error if args, one stage of a command, is known to be able to start other programs.
func Check(args []string) error {
	name := strings.TrimSuffix(strings.ToLower(filepath.Base(args[0])), ".exe")
	if launchers.MatchString(name) {
		return newDeniedError(name)
	}
	for _, argument := range args[1:] {
		if pattern := deniedArguments[name]; pattern != nil && pattern.MatchString(argument) {
			return newDeniedError(name + " " + argument)
		}
		if shellSyntax.MatchString(argument) {
			return errcode.CommandNotAllowed.Rejectf(
				"Unexpected shell operator: %s. Without a sandbox, no argument may contain one.", argument)
		}
	}
	if name == "git" {
		return checkGit(args[1:])
	}
	return nil
}

// checkGit scans args up to the subcommand, since -c has a different meaning after it.
func checkGit(args []string) error {
	optionsWithValue := []string{"-C", "--git-dir", "--work-tree", "--namespace", "--super-prefix", "--attr-source"}
	for i := 0; i < len(args); i++ {
		argument := args[i]
		switch {
		case strings.HasPrefix(argument, "-c"), argument == "config":
			return newDeniedError("git " + argument)
		case slices.Contains(optionsWithValue, argument):
			i++
		case argument == "clone" && slices.ContainsFunc(args[i:], cloneOptions.MatchString):
			return newDeniedError("git clone with configuration or an upload program")
		case !strings.HasPrefix(argument, "-"):
			return nil
		}
	}
	return nil
}

func newDeniedError(command string) error {
	return errcode.CommandNotAllowed.Rejectf("Command rejected by default security policy: %s. "+
		"It could start other programs, and this system has no sandbox to confine them.", command)
}
