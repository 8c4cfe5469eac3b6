package redact

import (
	"slices"
	"strings"
)

// programRules lists the flags whose meaning depends on the program.
type programRules struct {
	// secretFlags take a secret, in the next argument or attached.
	secretFlags []string
	// subcommands, if set, limit secretFlags to commands with one of these arguments.
	subcommands []string
	// exceptSubcommands are commands, of one or two arguments, in which secretFlags mean something else.
	exceptSubcommands []string
	// switches are the short flags without a value, which may precede a secret flag in one argument: curl -su.
	switches string
	// isAttachedOnly is set if a short flag's value cannot be the next argument: mysql -p DATABASE.
	isAttachedOnly bool
	// scriptFlags take a shell script.
	scriptFlags []string
	// hasScriptArguments is set if positional arguments are shell scripts.
	hasScriptArguments bool
	// canRunPrograms is set if a later argument may name another program.
	canRunPrograms bool
}

var (
	unknownProgram = &programRules{canRunPrograms: true}
	shellRules     = &programRules{scriptFlags: []string{"-c", "-Command"}, switches: "eilux"}
	mysqlRules     = &programRules{secretFlags: []string{"-p"}, isAttachedOnly: true}
	passwordRules  = &programRules{secretFlags: []string{"-p"}}
	sqlServerRules = &programRules{secretFlags: []string{"-P", "-Z", "-z"}}
	registryRules  = &programRules{secretFlags: []string{"-p"}, subcommands: []string{"login"}, canRunPrograms: true}
	remoteRules    = &programRules{hasScriptArguments: true, canRunPrograms: true}
	sshpassRules   = &programRules{secretFlags: []string{"-p"}, switches: "v", canRunPrograms: true}
	ldapRules      = &programRules{secretFlags: []string{"-w"}, switches: "xLZ"}
	zipRules       = &programRules{secretFlags: []string{"-P"}, switches: "joqr"}
	redisRules     = &programRules{secretFlags: []string{"-a"}}
	opensslRules   = &programRules{secretFlags: []string{"-k", "-K"}}
	sshKeygenRules = &programRules{secretFlags: []string{"-N", "-P"}, switches: "pqy"}
	githubRules    = &programRules{secretFlags: []string{"-b", "--body"}, subcommands: []string{"secret"}}
	kubectlRules   = &programRules{secretFlags: []string{"--from-literal"}, subcommands: []string{"secret"}, canRunPrograms: true}
	curlRules      = &programRules{
		secretFlags: []string{"-u", "-U", "-b", "--user", "--proxy-user"},
		switches:    "#012346BGIJLNORSVZafgijklnpqsv",
	}
	azRules = &programRules{
		secretFlags: []string{"-p"},
		// Here -p is --parameters, --params, --path, --plan, --policy or the like.
		exceptSubcommands: []string{
			"deployment", "stack", "policy", "storage", "network", "monitor", "cosmosdb", "keyvault", "appservice",
			"webapp create", "webapp up", "functionapp create",
		},
		scriptFlags: []string{"--scripts", "--script", "--command", "--command-line", "--exec-command"},
	}
)

// findProgramRules returns nil unless path names a known program.
func findProgramRules(path string) *programRules {
	switch strings.TrimSuffix(path[strings.LastIndexAny(path, `/\`)+1:], ".exe") {
	case "az":
		return azRules
	case "curl":
		return curlRules
	case "sh", "bash", "dash", "zsh", "su", "pwsh", "powershell":
		return shellRules
	case "ssh", "eval", "watch":
		return remoteRules
	case "mysql", "mysqladmin", "mysqldump", "mariadb", "mariadb-dump", "7z":
		return mysqlRules
	case "mongo", "mongosh", "mongodump", "mongorestore":
		return passwordRules
	case "sqlcmd", "bcp", "osql", "mssql-cli":
		return sqlServerRules
	case "docker", "podman", "buildah", "nerdctl", "skopeo", "oras", "helm", "oc":
		return registryRules
	case "sshpass":
		return sshpassRules
	case "ldapsearch", "ldapadd", "ldapmodify", "ldapdelete":
		return ldapRules
	case "zip", "unzip":
		return zipRules
	case "redis-cli", "valkey-cli":
		return redisRules
	case "openssl":
		return opensslRules
	case "ssh-keygen":
		return sshKeygenRules
	case "gh":
		return githubRules
	case "kubectl":
		return kubectlRules
	}
	return nil
}

// splitFlag returns the flag in argument, and the index of its attached value or 0 if there is none.
// Of several short flags, it returns the first that is not a switch.
func (r *programRules) splitFlag(argument string) (flag string, valueIndex int) {
	if argument[1] != '-' && !slices.Contains(r.scriptFlags, argument) {
		index := skipWhile(argument, 1, func(b byte) bool { return isOneOf(b, r.switches) })
		short := "-" + argument[index:min(index+1, len(argument))]
		// openssl's long flags have one dash, and it attaches no values.
		isKnown := slices.Contains(r.secretFlags, short) || slices.Contains(r.scriptFlags, short)
		if isKnown && index+1 == len(argument) {
			return short, 0
		}
		if isKnown && r != opensslRules {
			return short, index + 1
		}
	}
	flag, _, hasValue := strings.Cut(argument, "=")
	if !hasValue {
		flag, _, hasValue = strings.Cut(argument, ":") // As in PowerShell's -Password:VALUE.
	}
	if !hasValue {
		return flag, 0
	}
	return flag, len(flag) + 1
}

// classifyFlag returns the level of a flag that has the same meaning in every program.
func classifyFlag(flag string) sensitivity {
	if flag == "--value" || flag == "--secure-environment-variables" {
		return certainlySecret
	}
	return classifyName(flag)
}
