package emulator

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// bashrc is a format string for the start-up delay command and the banner. The prompt ends in $ even for root.
const bashrc = `%s
printf %%s '%s'
PS1='user [ \w ]$ '
bind 'set enable-bracketed-paste on'
if [[ -f ~/.bashrc ]]; then source ~/.bashrc; fi
`

// prepareShellCommand returns the arguments that start program as in Cloud Shell's image. For bash, it writes the rcfile.
func (c *container) prepareShellCommand(program string) ([]string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return nil, err
	}
	if program == "pwsh" {
		return []string{path, "-NoLogo"}, nil
	}
	rc, err := os.CreateTemp(c.dir, "bashrc-")
	if err != nil {
		return nil, err
	}
	defer rc.Close()
	delay := ""
	if d := c.azure.options.ShellStartDelay; d > 0 {
		delay = fmt.Sprintf("sleep %f", d.Seconds())
	}
	_, err = fmt.Fprintf(rc, bashrc, delay, c.buildBanner())
	return []string{path, "--rcfile", rc.Name(), "-i"}, err
}

func (c *container) buildBanner() string {
	banner := "Welcome to Azure Cloud Shell\n\nType \"az\" to use Azure CLI\nType \"help\" to learn about Cloud Shell\n\n"
	if !c.azure.isProviderRegistered.Load() {
		banner += "Subscription " + SubscriptionID + " is not registered to the Microsoft.CloudShell namespace.\n\n"
	}
	if !c.azure.options.Mounted {
		banner += "This session is ephemeral: its files are deleted when it ends.\n\n"
	}
	return banner
}

// buildEnvironment returns a shell's environment. It inherits only PATH, so that the shell finds the host's programs.
func (c *container) buildEnvironment() []string {
	a := c.azure
	path := []string{
		filepath.Join(c.home, ".local", "bin"), filepath.Join(c.home, "bin"), a.binDir(containerHost), os.Getenv("PATH"),
	}
	env := append(a.buildProxyEnv(a.containerProxy, "127.0.0.1,localhost"),
		"HTTP_PROXY=http://"+a.containerProxy, "http_proxy=http://"+a.containerProxy,
		"HOME="+c.home,
		"TMPDIR="+c.tmp,
		"PATH="+strings.Join(path, ":"),
		"USER=user",
		"SHELL=/bin/bash",
		"TERM=xterm",
		"LANG=C.UTF-8", // Cloud Shell's en_US.utf8 is often not installed
		"ACC_CLOUD=PROD",
		"MSI_ENDPOINT=http://"+c.msiAddress+"/oauth2/token",
		"AZURE_CLIENTS_SHOW_SECRETS_WARNING=true",
		"POWERSHELL_TELEMETRY_OPTOUT=1",
		"POWERSHELL_UPDATECHECK=Off",
	)
	if a.options.RealAz {
		env = append(env, a.buildRealAzEnv(c.azConfigDir())...)
	}
	return env
}
