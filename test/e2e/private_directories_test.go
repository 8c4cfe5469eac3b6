//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestPrivateDirectories_AreRestoredAfterCorruption(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		f.writeFile(f.home+"/.gitconfig", gitIdentity)
		client := f.setEnv("ALLOW_COMMANDS=git,sh,rm,mkdir,mkfifo,chmod,ln").startStdio()
		assertDirectoriesUsable := func(client mcpClient) {
			f.Helper()
			result := client.runCommand(f.T, "sh", "-c", ": >~/file && : >$TMPDIR/file && git config user.name")
			assertOutput(f.T, result, "user\n", 0)
		}
		for _, corruptScript := range []string{
			"rm -r .config; : >.config",
			"rm -r .config; ln -s " + f.outsideDir + " .config",
			"rm .config/git/config; mkfifo .config/git/config",
			"rm .config/git/config; mkdir -p .config/git/config/a/b; chmod 0 .config/git/config/a",
			"chmod 0 .config/git .config $TMPDIR .",
		} {
			assertOutput(f.T, client.runCommand(f.T, "sh", "-ec", "cd; "+corruptScript), "", 0)
			assertDirectoriesUsable(f.startStdio())
			assertDirectoriesUsable(client)
		}
		if entries := must(os.ReadDir(f.outsideDir)); len(entries) > 0 {
			f.Errorf("the server wrote %v through a symlink", entries)
		}
		f.runScript(`rm -r ~/.cache "$TMPDIR"/*`)
		assertDirectoriesUsable(client)
	})
}

func TestInheritedEnv_RequiresAccessToNamedDirectories(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=git,mktemp,printenv", "MCP_SHELL_CHILD_ENV_ALLOWLIST=HOME,TMPDIR")
	f.writeFile(f.home+"/.gitconfig", gitIdentity)
	client := f.startStdio()
	assertOutput(t, client.runLine(t, "mktemp > /dev/null && git config user.name"), "user\n", 0)
	waitUntil(t, "a warning is logged for both variables", func() bool {
		return strings.Count(client.Log(), "is not passed on") == 2
	})

	client = f.setEnv("AZSHELTER_WORKSPACE="+f.workspace+":"+f.tempDir, "AZSHELTER_READ_PATHS="+f.home).startStdio()
	assertOutput(t, client.runCommand(t, "printenv", "HOME", "TMPDIR"), f.home+"\n"+f.tempDir+"\n", 0)
}

func TestStartup_RejectsCredentialsUnderInstallPrefix(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=tool", "AZSHELTER_AZURE=full")
	f.writeFile(f.outsideDir+"/bin/tool", "#!/bin/sh\n")
	f.writeFile(f.outsideDir+"/share/azure/msal_token_cache.json", "")
	f.setEnv("PATH=" + f.outsideDir + "/bin:" + os.Getenv("PATH"))
	f.assertStartupFails("AZURE_CONFIG_DIR="+f.outsideDir+"/share/azure", "commands could read")
}
