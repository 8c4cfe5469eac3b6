//go:build linux

package e2e

import (
	"strings"
	"testing"
)

const gitIdentity = "[user]\nname = user\nemail = user@example.com\n"

func TestGitConfig_DoesNotExposeFilesOutsideWorkspace(t *testing.T) {
	for name, setupScript := range map[string]string{
		"a symlink in the workspace": `ln -s ../outside/secret list; git config --global core.excludesFile "$PWD/list"`,
		"a relative path":            `ln -s ../outside/secret list; git config --global core.excludesFile list`,
		"a named pipe":               `mkfifo ../outside/list; git config --global core.excludesFile "$PWD/../outside/list"`,
		"an include in the workspace": `git config --file more core.excludesFile "$PWD/../outside/secret"; ` +
			`git config --global include.path "$PWD/more"`,
		"an include through a symlink": `ln -s ../outside/secret more; git config --global include.path "$PWD/more"`,
		"an include of itself":         `printf '[include]\npath = .gitconfig\n' >~/.gitconfig`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newLocalFixture(t, "ALLOW_COMMANDS=git,sh,cat")
			f.writeFile(f.outsideDir+"/secret", "[user]\nname = MARK\n")
			f.runScript(setupScript)
			copied := f.startStdio().runCommand(t, "sh", "-c", "cat ~/.config/git/*").Stdout
			if strings.Contains(copied, "MARK") || !strings.Contains(copied, "autoDetach") {
				t.Errorf("the private home contains:\n%s", copied)
			}
		})
	}
}

func TestGitConfig_ResolvesIdentityPerRepository(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=/usr/bin/git")
	f.writeFile(f.home+"/src/.keep", "")
	f.writeFile(f.home+"/.config/git/config", gitIdentity)
	f.writeFile(f.home+"/.config/git/ignore", "ignored\n")
	f.writeFile(f.home+"/.gitconfig", "[includeIf \"gitdir:~/src/work/\"]\npath = .gitconfig-work\n")
	f.writeFile(f.home+"/.gitconfig-work", "[user]\nemail = user@work.example\n[http]\nextraHeader = secret\n")
	f.runScript("cd ~/src; git init -q own; git init -q work/project; touch own/ignored")
	client := f.setEnv("AZSHELTER_WORKSPACE=" + f.home + "/src").startStdio()
	for repository, expected := range map[string]string{
		"own":          "user,user@example.com\n",
		"work/project": "user,user@work.example\n",
	} {
		git := "/usr/bin/git -C " + repository
		result := client.runLine(t, git+" commit -q --allow-empty -m x && "+git+" log --format=%an,%ae && "+git+" status -s")
		assertOutput(t, result, expected, 0)
		assertOutput(t, client.runLine(t, git+" config http.extraHeader"), "", 1)
	}
}

func TestGit_DoesNotSkipRequiredFilterOrSignature(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=git")
	f.writeFile(f.home+"/.gitconfig", gitIdentity+"[commit]\ngpgSign\n"+
		"[filter \"lfs\"]\nclean = git-lfs clean -- %f\nrequired = true\n"+
		"[filter \"crypt\"]\nclean = crypt --key MARK\nrequired\n")
	f.writeFile(f.outsideDir+"/git-lfs", "#!/bin/sh\nwc -c\n")
	f.writeFile(".gitattributes", "large filter=lfs\nprivate filter=crypt\n")
	f.runScript("git init -q; echo raw | tee large private")
	client := f.setEnv("PATH=" + f.outsideDir + ":/usr/bin:/bin").startStdio()
	for command, expected := range map[string]string{
		"git add large":                 `denied permission to run "git-lfs"`,
		"git add private":               "does not pass on this filter",
		"git commit --allow-empty -m x": "--no-gpg-sign",
	} {
		result := client.runLine(t, command)
		assertOutput(t, result, "", 128)
		assertContains(t, result.Text(), expected)
	}
	assertOutput(t, client.runLine(t, "git config --get filter.crypt.clean MARK"), "", 1)
	assertOutput(t, client.runLine(t, "git commit -q --allow-empty --no-gpg-sign -m x"), "", 0)
	client = f.setEnv("ALLOW_COMMANDS=git,git-lfs").startStdio()
	assertOutput(t, client.runLine(t, "git add large && git show :large"), "4\n", 0)
}
