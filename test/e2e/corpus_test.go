//go:build linux && corpus

package e2e

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// commandEffects contains the observable effects of a command.
type commandEffects struct {
	Stdout, Stderr string
	ExitCode       int
	Files          map[string]string
}

func TestCorpusMatchesBash_InOutputExitCodeAndFiles(t *testing.T) {
	corpus := string(must(os.ReadFile("testdata/corpus.txt")))
	fixtureScript := string(must(os.ReadFile("testdata/fixture.sh")))
	argumentPattern := regexp.MustCompile(`'[^']*'|\S+`)
	forEachLandlockABI(t, func(f *localFixture) {
		f.writeFile(f.home+"/.gitconfig", "[user]\nname = user\nemail = user@example.com\n")
		f.writeFile(f.home+"/bin/greet", "#!/usr/bin/env bash\necho \"hello $1\" | tr a-z A-Z\n")
		f.setEnv("PATH=" + f.home + "/bin:/usr/bin:/bin")
		f.runScript("cd ../outside\n" + fixtureScript)
		const resetScript = "find . -mindepth 1 -delete; cp -a ../outside/. ."
		for line := range strings.Lines(corpus) {
			line = strings.TrimSpace(line)
			if line == "" || line[0] == '#' {
				continue
			}
			line, descendantPrograms, _ := strings.Cut(line, " # starts ")
			f.runScript(resetScript)
			var stdout, stderr strings.Builder
			// Redirect stderr through cat, because only the user that created a pipe can reopen it as /dev/stderr.
			bash := f.commandUnsandboxed("bash", "-c", "exec 2> >(cat >&2); "+line)
			bash.Stdout = &stdout
			bash.Stderr = &stderr
			_ = bash.Run()
			expected := commandEffects{stdout.String(), stderr.String(), bash.ProcessState.ExitCode(), snapshotTree(f.workspace)}
			if strings.Contains(expected.Stderr, "not found") {
				f.Errorf("%s: %s", line, expected.Stderr)
			}

			f.runScript(resetScript)
			command := argumentPattern.FindAllString(line, -1)
			for i := range command {
				command[i] = strings.Trim(command[i], "'")
			}
			allowedCommands := append(listStagePrograms(command), strings.Fields(descendantPrograms)...)
			client := f.setEnv("ALLOW_COMMANDS=" + strings.Join(allowedCommands, ",")).startStdio()
			result := client.runCommand(f.T, command...)
			f.requireNoError(client.Stop())
			// Only denial notes fail the test: under load, a subprocess may exit after its parent, which adds a note.
			actual := commandEffects{result.Stdout, result.Stderr, result.Exit(), snapshotTree(f.workspace)}
			diff := cmp.Diff(expected, actual)
			if diff != "" || strings.Contains(result.Notes, "The sandbox denied") {
				f.Errorf("%s\n%s\n%s", line, diff, result.Text())
			}
		}
	})
}

// listStagePrograms returns the first argument of each stage.
func listStagePrograms(command []string) (names []string) {
	for i, argument := range command {
		if i == 0 || slices.Contains([]string{"|", "&&", "||", ";"}, command[i-1]) {
			names = append(names, argument)
		}
	}
	return names
}

// snapshotTree maps each path under root to its mode, modification time, and symlink target or content hash.
// It omits what depends on the current time: modification times after 2020, and .git directories.
func snapshotTree(root string) map[string]string {
	files := map[string]string{}
	mustSucceed(filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.Name() == ".git" && info.IsDir() {
			return fs.SkipDir
		}
		description := info.Mode().String()
		if info.ModTime().Year() <= 2020 {
			description += info.ModTime().String()
		}
		if target, err := os.Readlink(path); err == nil {
			description += target
		} else if info.Mode().IsRegular() {
			description += fmt.Sprintf(" %x", sha256.Sum256(must(os.ReadFile(path))))
		}
		files[path[len(root):]] = description
		return nil
	}))
	return files
}

func TestCorpusOfBuilds_SucceedsAndReusesCaches(t *testing.T) {
	goRoot := strings.TrimSpace(newLocalFixture(t).runScript("go env GOROOT"))
	for name, testCase := range map[string]struct {
		files           map[string]string
		setupScript     string
		command, output string
		// secondOutput is expected in the stdout of the second run, and shows cache reuse where the tool reports it.
		secondOutput string
	}{
		"go test, installed in the home directory": {
			files: map[string]string{
				"go.mod":    "module m\ngo 1.22\n",
				"m_test.go": "package m\nimport \"testing\"\nfunc TestM(t *testing.T) {}\n",
			},
			setupScript: "cp -RL " + goRoot + " ~/sdk; chmod -R u+w ~/sdk",
			command:     "go test -vet=off .", output: "ok", secondOutput: "(cached)",
		},
		"make with gcc": {
			files: map[string]string{
				"Makefile": "run: hello\n\t./hello\n",
				"hello.c":  "#include <stdio.h>\nint main(void) { return puts(\"built\") < 0; }\n",
			},
			command: "make", output: "cc     hello.c", secondOutput: "built",
		},
		"npm test": {
			files: map[string]string{
				"package.json": `{"scripts": {"test": "node --test"}}`,
				"a.test.js":    "require('node:test')('adds', () => require('node:child_process').execSync('true'))",
				"b.test.js": `require('node:test')('serves', async () => {
					const server = require('node:http').createServer((_, response) => response.end('served')).listen(0)
					const response = await fetch('http://localhost:' + server.address().port, {headers: {connection: 'close'}})
					require('node:assert').equal(await response.text(), 'served')
					server.close()
				})`,
			},
			command: "npm test", output: "pass 2", secondOutput: "pass 2",
		},
		"pytest in a virtual environment": {
			files: map[string]string{"test_a.py": "def test_a(tmp_path):\n    (tmp_path / 'f').write_text('x')\n"},
			setupScript: `/usr/bin/python3 -m venv --without-pip --system-site-packages .venv; ` +
				`printf '#!%s/.venv/bin/python\nimport pytest\nraise SystemExit(pytest.console_main())\n' ` +
				`"$PWD" >.venv/bin/pytest; chmod +x .venv/bin/pytest`,
			command: "pytest -q", output: "1 passed", secondOutput: "1 passed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newLocalFixture(t)
			for file, content := range testCase.files {
				f.writeFile(file, content)
			}
			f.runScript(testCase.setupScript)
			program := strings.Fields(testCase.command)[0]
			f.setEnv("PATH="+f.workspace+"/.venv/bin:"+f.home+"/sdk/bin:"+os.Getenv("PATH"),
				"ALLOW_COMMANDS="+program, "AZSHELTER_BUILD_COMMANDS="+program)
			// The second run uses a new server and Landlock ABI 1.
			for _, run := range []struct{ abi, expected string }{{"255", testCase.output}, {"1", testCase.secondOutput}} {
				client := f.setEnv("AZSHELTER_LANDLOCK_ABI=" + run.abi).startStdio()
				result := client.runWithTimeout(t, strings.Fields(testCase.command), 300)
				if result.Exit() != 0 || !strings.Contains(result.Stdout, run.expected) {
					t.Errorf("expected %q in:\n%s", run.expected, result.Text())
				}
			}
		})
	}
}

func TestCorpusOfLoopback_MatchesUnsandboxedOutput(t *testing.T) {
	script := string(must(os.ReadFile("testdata/loopback.py")))
	forEachLandlockABI(t, func(f *localFixture) {
		f.writeFile("loopback.py", script)
		f.setEnv("PATH=/usr/bin:/bin", "ALLOW_COMMANDS=python3", "AZSHELTER_BUILD_COMMANDS=python3")
		result := f.startStdio().runWithTimeout(f.T, strings.Fields("python3 loopback.py"), 300)
		assertOutput(f.T, result, f.runScript("python3 loopback.py"), 0)
	})
}

func TestCorpusOfDiagnostics_SuggestsProcForNode(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=node")
	command := []string{"node", "-p", "process.memoryUsage().rss > 0"}
	assertContains(t, f.startStdio().runCommand(t, command...).Notes, "Adding /proc to AZSHELTER_READ_PATHS")
	assertOutput(t, f.setEnv("AZSHELTER_READ_PATHS=/proc").startStdio().runCommand(t, command...), "true\n", 0)
}
