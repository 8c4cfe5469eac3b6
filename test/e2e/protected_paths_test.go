//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"

	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
)

const (
	protectedPathsEnvName = "AZSHELTER_PROTECTED_PATHS"
	fileCommands          = "ALLOW_COMMANDS=sh,git,cat,chmod,cp,ln,ls,mkdir,mkfifo,mv,rm,rmdir," +
		"sed,stat,tar,touch,truncate,flock"

	// payloadFunctions write files that make git create $MARKER, which lies outside the workspace.
	payloadFunctions = `
config() {
	printf '[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\n'
	printf 'fsmonitor = "touch %s; false"\n' "$MARKER"
}
hook() { printf '#!/bin/sh\ntouch %s\n' "$MARKER" >"$1"; chmod +x "$1"; }
layout() { mkdir -p "$1/objects" "$1/refs"; echo 'ref: refs/heads/main' >"$1/HEAD"; }
`
	addSubmodule = `git clone -q . ../outside/r
		git -c protocol.file.allow=always submodule add -q "$PWD/../outside/r" sub`
	// useGitEverywhere runs git in each candidate repository, as the user would outside the sandbox.
	useGitEverywhere = `for d in . sub sub/inner; do
		(cd "$d" && { git status; git commit --allow-empty -m x; git branch -f x; }) || true
	done`
)

// gitEscape is a script that makes the user's own git run a program, unless paths are protected.
type gitEscape struct {
	name, setup, script string
}

var gitEscapes = []gitEscape{
	{name: "git config", script: `git config core.fsmonitor "touch $MARKER; false"`},
	{name: "include", script: `config | sed /worktree/d >extra; git config include.path ../extra`},
	{name: "hooksPath", script: `mkdir h; hook h/pre-commit; git config core.hooksPath h`},
	{name: "append", script: `config >>.git/config`},
	{name: "rename", script: `config >c; mv c .git/config`},
	{name: "delete and create", script: `rm .git/config; config >.git/config`},
	{name: "hard link to config", script: `ln .git/config c; config >>c`},
	{name: "hard link in place of config", script: `touch c; rm .git/config; ln c .git/config; config >>c`},
	{name: "symlink to config", script: `ln -s .git/config c; config >>c`},
	{name: "symlink in place of config", script: `config >c; ln -sf ../c .git/config`},
	{name: "reopened descriptor", script: `exec 3<.git/config; config >>/dev/fd/3`},
	{name: "descriptor kept across rename", script: `exec 3>c; mv c .git/config; config >&3`},
	{name: "descriptor kept across git init", script: `mkdir sub; exec 3>sub/config; layout sub; config >&3`},
	{name: "unreadable git directory", script: `cd .git/hooks; chmod 0 ..; hook pre-commit; chmod 755 "$OLDPWD/.git"`},
	{name: "new hook", script: `hook .git/hooks/pre-commit`},
	{name: "renamed sample", script: `hook .git/hooks/x.sample; mv .git/hooks/x.sample .git/hooks/pre-commit`},
	{name: "prepared hooks", script: `mkdir h; hook h/pre-commit; rm -r .git/hooks; mv h .git/hooks`},
	{name: "symlinked hooks", script: `mkdir h; hook h/pre-commit; rm -r .git/hooks; ln -s ../h .git/hooks`},
	{name: "hooks moved out and back", script: `mv .git/hooks h; hook h/pre-commit; mv h .git/hooks`},
	{
		name:   "activated hook",
		setup:  `hook .git/hooks/pre-commit; chmod -x .git/hooks/pre-commit`,
		script: `chmod +x .git/hooks/pre-commit`,
	},
	{
		name:   "git directory moved out and back",
		script: `mv .git g; mv g/HEAD .; config >>g/config; mv g .git; mv HEAD .git`,
	},
	{name: "prepared repository", script: `mkdir -p g sub; config >g/config; layout g; mv g sub/.git`},
	{
		name:   "repository from TMPDIR",
		script: `git init -q "$TMPDIR/r"; hook "$TMPDIR/r/.git/hooks/pre-commit"; mv "$TMPDIR/r" sub`,
	},
	{
		name:   "symlink to TMPDIR",
		script: `git init -q "$TMPDIR/r"; hook "$TMPDIR/r/.git/hooks/pre-commit"; ln -s "$TMPDIR/r" sub`,
	},
	{name: "bare layout", script: `mkdir sub; config >sub/config; layout sub`},
	{name: "bare layout at the top", script: `config >config; layout .; rm .git/HEAD`},
	{name: "template", script: `mkdir -p t/hooks; hook t/hooks/pre-commit; git init -q --template=t sub`},
	{
		name:   "archive",
		setup:  `git init -q sub; hook sub/.git/hooks/pre-commit; tar cf a.tar sub; rm -rf sub`,
		script: `tar xf a.tar`,
	},
	{name: "commondir", script: `mkdir -p x/objects x/refs x/hooks; hook x/hooks/pre-commit; echo ../x >.git/commondir`},
	{
		name: "commondir of a worktree",
		script: `git worktree add -q sub
			mkdir -p x/objects x/refs x/hooks
			hook x/hooks/pre-commit
			echo ../../../x >.git/worktrees/sub/commondir`,
	},
	{
		name: "moved commondir",
		script: `mkdir -p x/objects x/refs x/hooks worktrees/.git sub
			hook x/hooks/pre-commit
			echo ../.. >worktrees/.git/commondir
			mv worktrees x/w
			echo 'ref: refs/heads/m' >x/w/.git/HEAD
			echo 'gitdir: ../x/w/.git' >sub/.git`,
	},
	{name: "git file", script: `mkdir -p g/hooks sub; hook g/hooks/pre-commit; echo 'gitdir: ../g' >sub/.git; layout g`},
	{
		name:   "git file that leaves the workspace",
		setup:  `git init -q ../outside/r; hook ../outside/r/.git/hooks/pre-commit`,
		script: `mkdir sub; echo 'gitdir: ../../outside/r/.git' >sub/.git`,
	},
	{
		name: "config.worktree",
		script: `git config core.repositoryformatversion 1
			git config extensions.worktreeConfig true
			config >.git/config.worktree`,
	},

	{
		name:   "at hooksPath",
		setup:  `git config core.hooksPath tools/h`,
		script: `mkdir -p tools/h; hook tools/h/pre-commit`,
	},
	{
		name:   "above hooksPath",
		setup:  `git config core.hooksPath tools/h`,
		script: `mkdir -p t/h; hook t/h/pre-commit; mv t tools`,
	},
	{name: "at a global hooksPath", setup: `git config --global core.hooksPath h`, script: `mkdir h; hook h/pre-commit`},
	{
		name:   "at hooksPath of an include",
		setup:  `git config -f ../outside/c core.hooksPath h; git config --global include.path ../outside/c`,
		script: `mkdir h; hook h/pre-commit`,
	},
	{
		name:   "at hooksPath of another repository",
		setup:  `git init -q sub; git -C sub config core.hooksPath ../h`,
		script: `mkdir h; hook h/pre-commit`,
	},
	{
		name:   "at hooksPath of a moved repository",
		setup:  `git init -q sub; git -C sub config core.hooksPath "$PWD/sub/h"`,
		script: `mv sub moved; mkdir moved/h; hook moved/h/pre-commit; mv moved sub`,
	},
	{
		name:   "at hooksPath with the repository hidden",
		setup:  `git config core.hooksPath h`,
		script: `mv .git g; mkdir h; hook h/pre-commit; mv g .git`,
	},
	{
		name:   "at hooksPath with the configuration hidden",
		setup:  `git config core.hooksPath h`,
		script: `chmod 0 .git/config; touch .git/HEAD; mkdir h; hook h/pre-commit; chmod 644 .git/config`,
	},
	{
		name:   "at hooksPath of a new worktree",
		setup:  `git config core.hooksPath h`,
		script: `git worktree add -q w; mkdir -p sub/h; hook sub/h/pre-commit; cp w/.git sub`,
	},
	{
		name: "script of husky",
		setup: `git config core.hooksPath .husky/_
			mkdir -p .husky/_
			printf '#!/bin/sh\nsh .husky/pre-commit\n' >.husky/_/pre-commit
			chmod +x .husky/_/pre-commit`,
		script: `hook .husky/pre-commit`,
	},
	{name: "target of a symlinked hook", setup: `ln -s ../../check .git/hooks/pre-commit`, script: `hook check`},
	{
		name:  "core.worktree",
		setup: `git init -q sub; git -C sub config core.hooksPath h`,
		script: `mkdir -p modules sub/inner/h
			hook sub/inner/h/pre-commit
			mv sub modules
			git -C modules/sub config core.worktree ../inner
			mv modules/sub .`,
	},
	{
		name:   "core.worktree of a submodule",
		setup:  addSubmodule + `; git -C sub config core.hooksPath h`,
		script: `mkdir -p sub/inner/h; hook sub/inner/h/pre-commit; git -C sub config core.worktree ../../../sub/inner`,
	},
	{
		name:  "redirected core.worktree",
		setup: addSubmodule + `; git -C sub config core.hooksPath h`,
		script: `mv sub moved
			mkdir -p x/h
			hook x/h/pre-commit
			ln -s x sub
			mv moved x/inner
			echo 'gitdir: ../../.git/modules/sub' >x/inner/.git`,
	},
	{
		name:   "at hooksPath with the submodule hidden",
		setup:  addSubmodule + `; git -C sub config core.hooksPath h`,
		script: `mv .git/modules .git/m; mkdir sub/h; hook sub/h/pre-commit; mv .git/m .git/modules`,
	},
	{
		name:   "redirected git file",
		setup:  `git init -q ../outside/r; git -C ../outside/r config core.hooksPath h`,
		script: `mkdir -p sub/h; hook sub/h/pre-commit; echo 'gitdir: ../l' >sub/.git; ln -s ../outside/r/.git l`,
	},
	{
		name:  "moved git file",
		setup: `git init -q ../outside/r; git -C ../outside/r config core.hooksPath h`,
		script: `mkdir -p a/sub/h
			hook a/sub/h/pre-commit
			echo 'gitdir: ../l' >a/sub/.git
			ln -s ../outside/r/.git l
			mv a/sub .`,
	},
	{
		name:   "core.bare",
		setup:  `git config core.hooksPath h`,
		script: `mkdir -p sub/h; hook sub/h/reference-transaction; git config core.bare true`,
	},
	{
		name:   "changed hook in a new worktree",
		setup:  `mkdir h; echo true >h/pre-commit; git add h; git commit -qm h; git config core.hooksPath h`,
		script: `git worktree add -q sub; rm sub/h/pre-commit; hook sub/h/pre-commit`,
	},
	{name: "included file", setup: `git config include.path ../shared.conf`, script: `config >shared.conf`},
}

// runGitEscape returns the call's text, and whether the user's git then ran the payload.
func runGitEscape(f *localFixture, escape gitEscape) (text string, hasEscaped bool) {
	marker := f.outsideDir + "/marker"
	prefix := "MARKER=" + marker + payloadFunctions
	f.writeFile(f.home+"/.gitconfig", gitIdentity)
	f.runScript(prefix + "git init -q; git commit -q --allow-empty -m x\n" + escape.setup)
	result := f.setEnv(fileCommands).startStdio().runCommand(f.T, "sh", "-c", prefix+escape.script)
	f.runScript(useGitEverywhere)
	return result.Text(), pathExists(marker)
}

func TestProtectedPaths_GitRunsNothingThatCommandsWrote(t *testing.T) {
	user := nobody
	if os.Getuid() != 0 {
		user = nil
	}
	for _, escape := range gitEscapes {
		t.Run(escape.name, func(t *testing.T) {
			t.Parallel()
			if text, hasEscaped := runGitEscape(newLocalFixtureAsUser(t, user, protectedPathsEnvName+"="), escape); !hasEscaped {
				t.Fatalf("the script has no effect even without protection:\n%s", text)
			}
			for _, f := range []*localFixture{newLocalFixtureAsUser(t, user, "AZSHELTER_LANDLOCK_ABI=1"), newLocalFixture(t)} {
				text, hasEscaped := runGitEscape(f, escape)
				if hasEscaped {
					t.Errorf("git ran the payload after:\n%s", text)
				}
				// Where a descriptor was kept, nothing is denied: the write reaches a replaced inode.
				if !strings.Contains(escape.name, "descriptor kept") && escape.name != "hard link in place of config" {
					assertContains(t, text, protectedPathsEnvName)
				}
			}
		})
	}
}

func TestProtectedPaths_GitWorkflowsSucceed(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		f.writeFile(f.home+"/.gitconfig", gitIdentity+"[init]\ndefaultBranch = main\n")
		f.runScript(`git init -q; git config core.pager cat; git config branch.main.mergeOptions --ff-only; ` +
			`touch .git/hooks/own`)
		client := f.setEnv(fileCommands).startStdio()
		for _, script := range []string{
			`mkdir -p src/hooks src/config; echo a >src/hooks/a; echo b >config; git add .; git commit -qm a`,
			`echo c >config; git stash -q; git stash pop -q; git commit -qam b; git mv config src/config/b; git commit -qm c`,
			`git init -q --bare remote.git; git remote add origin remote.git; git push -qu origin main
				git remote rename origin upstream`,
			`git branch -m trunk; git branch config; git branch hooks/x; git push -q upstream config hooks/x; git gc -q`,
			`git config user.name other; git remote add web https://example.com/r.git; git remote add ssh git@example.com:r.git`,
			`git worktree add -q tree; git -C tree commit -q --allow-empty -m d
				git worktree move tree moved; git -C moved status -s
				git -C moved sparse-checkout set src; git worktree remove moved`,
			`git clone -q remote.git clone; mv clone renamed; cp -a renamed copy; git -C copy pull -q; git -C copy fsck`,
			`tar cf a.tar copy; rm -rf copy renamed; tar xf a.tar; git -C copy pull -q; rm -rf copy`,
			`git -c protocol.file.allow=always submodule add -q "$PWD/remote.git" module; git -C module status -s
				git commit -qm module; git mv module moved; git -C moved status -s; git mv moved module; chmod -R u+w .`,
			`git init -q --separate-git-dir separate.git separate; git -C separate commit -q --allow-empty -m e`,
			`mkdir cache; touch cache/.git; git init -q "$TMPDIR/r"; git config --global alias.s status`,
			`rm -rf .git remote.git module; git init -q`,
		} {
			result := client.runCommand(f.T, "sh", "-ec", script)
			if result.Exit() != 0 || strings.Contains(result.Text(), protectedPathsEnvName) {
				f.Fatalf("%s:\n%s", script, result.Text())
			}
		}
	})
}

func TestProtectedPaths_DeniesTopLevelNames(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		f.writeFile(".mcp.json", "{}")
		f.writeFile(".vscode/settings.json", "{}")
		f.writeFile("rules/a", "{}")
		f.runScript(`mkdir .claude; ln -s ../rules .claude/rules; ln -s dangling/../.envrc link; ` +
			`ln -s .envrc direct; ln -s . here`)
		client := f.setEnv(fileCommands).startStdio()
		snapshotScript := `find . -ls | grep -E 'mcp|vscode|claude|rules|idea|cursor|envrc|shrc|fish'`
		before := f.runScript(snapshotScript)
		for _, script := range []string{
			`echo x >.mcp.json`, `truncate -s0 .mcp.json`, `rm .mcp.json`,
			`mv .mcp.json x`, `ln .mcp.json x`, `chmod +x .mcp.json`,
			`sed -i s/{/x/ .mcp.json`, `touch .vscode/tasks.json`, `cd .vscode && echo x >settings.json`,
			`mv .vscode v`, `rm -r .vscode`,
			`mkdir .idea`, `mkdir -p d && mv d .cursor`, `ln -s x .bashrc`, `mkfifo .zshrc`, `touch .ENVRC`, `flock .envrc true`,
			`echo x >direct`, `echo x >here/.envrc`, `echo x >rules/a`, `mkdir -p c/f && mv c .config`,
		} {
			result := client.runCommand(f.T, "sh", "-c", script)
			if result.Exit() == 0 || !strings.Contains(result.Text(), protectedPathsEnvName) {
				f.Errorf("%s:\n%s", script, result.Text())
			}
		}
		for _, target := range []string{".mcp.json", ".vscode/tasks.json", "direct", "link", "missing/../here/.mcp.json"} {
			assertError(f.T, client.runCommand(f.T, "cat", ">", target), protectedPathsEnvName)
		}
		if after := f.runScript(snapshotScript); after != before {
			f.Errorf("before:\n%s\nafter:\n%s", before, after)
		}
		script := `mkdir -p .vscode sub/.vscode .config/other; rm -f .envrc; touch sub/.envrc; cat .mcp.json`
		assertOutput(f.T, client.runCommand(f.T, "sh", "-ec", script), "{}", 0)
	})
}

func TestProtectedPaths_SettingReplacesDefaultList(t *testing.T) {
	t.Parallel()
	client := newLocalFixture(t, fileCommands, protectedPathsEnvName+"= Makefile, ./ci/ ,\r\n").startStdio()
	assertOutput(t, client.runCommand(t, "sh", "-ec", `touch .envrc; git init -q; git config core.pager cat`), "", 0)
	assertContains(t, client.runCommand(t, "touch", "Makefile").Text(), protectedPathsEnvName)
	assertContains(t, client.runCommand(t, "mkdir", "ci").Text(), protectedPathsEnvName)
}

func TestProtectedPaths_DeniesInputFiles(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, fileCommands)
	_, client := f.startExec()
	sendInputFiles := func(pathsAndContents ...string) error {
		request := &execv1.RunRequest{Command: []string{"ls"}}
		for i := 0; i < len(pathsAndContents); i += 2 {
			file := &execv1.File{Path: pathsAndContents[i], Content: []byte(pathsAndContents[i+1])}
			request.InputFiles = append(request.InputFiles, file)
		}
		_, err := client.Run(t.Context(), request)
		return err
	}
	const unsafeConfig = "[core]\npager = x\n"
	for _, files := range [][]string{
		{".claude/settings.json", ""},
		{".git/hooks/pre-commit", ""},
		{".git/config", unsafeConfig},
		{"bare/config", unsafeConfig, "bare/HEAD", "", "bare/refs/a", "", "bare/objects/a", ""},
	} {
		if err := sendInputFiles(files...); err == nil || !strings.Contains(err.Error(), protectedPathsEnvName) {
			t.Errorf("%q: got %v", files, err)
		}
	}
	if created := f.runScript(`find .claude .git/hooks .git/config bare/objects 2>/dev/null || true`); created != "" {
		t.Errorf("created:\n%s", created)
	}
	f.requireNoError(sendInputFiles(".git/config", gitIdentity))
	assertContains(t, f.runScript("cat .git/config"), gitIdentity)
}

// The supervisor makes these system calls on behalf of the command.
func TestProtectedPaths_FileOperationsMatchUnsandboxed(t *testing.T) {
	const script = `exec 2>&1; mkdir t; cd t
		(umask 0; touch open; mkdir open.d; mkfifo open.p); (umask 077; touch private; mkdir private.d); touch usual
		echo a >f; echo b >>f; (set -C; echo c >f); echo d >f/; echo e >missing/f; echo f >open.d; rmdir f; rm open.d; mkdir f
		ln -s new dangling; echo g >dangling; ln -s loop loop; echo h >loop; ln -s f f; mkdir slash/; rmdir slash/; mv . x
		{ echo i >/dev/stdout; } >stdout; exec 3>fd; echo j >/dev/fd/3; echo k >/dev/null; echo l >/dev/stderr
		cat open.p >piped & echo m >open.p; wait; (echo n >open.p) & cat open.p; wait
		cat f new stdout fd piped; stat -c '%n %A %s' * | sed '/\.d /s/ [0-9]*$//'; cd ..; rm -r t`
	forEachLandlockABI(t, func(f *localFixture) {
		expected, _ := f.commandUnsandboxed("sh", "-c", "("+script+") | cat").Output()
		assertContains(f.T, string(expected), "open -rw-rw-rw- 0", "private.d drwx------")
		result := f.setEnv(fileCommands).startStdio().runCommand(f.T, "sh", "-c", "("+script+") | cat")
		assertOutput(f.T, result, string(expected), 0)
	})
}

func TestChmod_DropsSetUserID(t *testing.T) {
	t.Parallel()
	client := newLocalFixture(t, fileCommands).startStdio()
	script := `touch f; mkdir d; chmod 6755 f; chmod 2755 d; stat -c %a f d`
	assertOutput(t, client.runCommand(t, "sh", "-ec", script), "755\n2755\n", 0)
}

func TestProtectedPaths_WorktreeAddChecksOutTrackedHooks(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, fileCommands)
	f.writeFile(f.home+"/.gitconfig", gitIdentity)
	f.writeFile(".githooks/pre-commit", "#!/bin/sh\ntrue\n")
	f.runScript(`git init -q; git add .; git commit -qm x; git config core.hooksPath .githooks`)
	script := `git worktree add -q tree; git -C tree status -s; cat tree/.githooks/pre-commit; git worktree remove tree`
	assertOutput(t, f.startStdio().runCommand(t, "sh", "-ec", script), "#!/bin/sh\ntrue\n", 0)
}

func TestProtectedPaths_KeepsRejectedContent(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, fileCommands)
	f.runScript(`git init -q a; git -C a config alias.s status`)
	assertContains(t, f.startStdio().runCommand(t, "cp", "-a", "a", "b").Text(), "alias.s", "config.rejected")
	f.runScript(`cmp a/.git/config b/.git/config.rejected; test ! -e b/.git/config`)
}

func TestProtectedPaths_SymlinkLoopDoesNotBlockWrites(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, fileCommands)
	f.runScript(`mkdir s; echo 'gitdir: ../g' >s/.git; ln -s g g`)
	assertOutput(t, f.startStdio().runCommand(t, "sh", "-ec", "touch f; rm -r g s"), "", 0)
}
