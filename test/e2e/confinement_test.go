//go:build linux

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// escapeCase is a command that succeeds outside the sandbox and must fail inside it.
type escapeCase struct {
	name string
	// command returns the arguments. It is called for each of the two runs, so that it can create a new target.
	command func() []string
	// exitCode and stderr are how the command itself reports the denial. Any other failure fails the test.
	exitCode int
	stderr   string
}

// sandboxprobeDeniedExitCode is sandboxprobe's exit code when the attempted operation is denied.
const sandboxprobeDeniedExitCode = 3

// assertDenied runs each case without the sandbox, where it must succeed, and then through client, where it must fail.
func (f *localFixture) assertDenied(client mcpClient, cases []escapeCase) {
	for _, testCase := range cases {
		f.Run(testCase.name, func(t *testing.T) {
			if output, err := f.commandUnsandboxed(testCase.command()...).CombinedOutput(); err != nil {
				t.Fatalf("invalid test case: the command also fails without the sandbox: %v\n%s", err, output)
			}
			result := client.runCommand(t, testCase.command()...)
			// The service reports a stage that it could not start with 126 or 127, as shells do.
			hasStarted := !result.IsError && !strings.Contains(result.Stderr, "Failed to create process")
			if !hasStarted || result.Exit() != testCase.exitCode || !strings.Contains(result.Stderr, testCase.stderr) {
				t.Errorf("expected exit code %d and %q on stderr, got:\n%s", testCase.exitCode, testCase.stderr, result.Text())
			}
		})
	}
}

// newProbeCases returns one sandboxprobe case per attempt. target is called for each run.
func newProbeCases(target func() string, attempts ...string) (cases []escapeCase) {
	for _, attempt := range attempts {
		command := func() []string { return []string{"sandboxprobe", attempt, target()} }
		cases = append(cases, escapeCase{name: attempt, command: command, exitCode: sandboxprobeDeniedExitCode})
	}
	return cases
}

func newConstantFunc[T any](value T) func() T { return func() T { return value } }

func TestConfinementOfPrograms_DeniesUnlistedCode(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		unlistedProgram := strings.TrimSpace(f.runScript("type -P id"))
		libraries := f.runScript("ldd " + unlistedProgram)
		findLibrary := func(substring string) string {
			for field := range strings.FieldsSeq(libraries) {
				if filepath.IsAbs(field) && strings.Contains(field, substring) {
					return field
				}
			}
			panic("no " + substring + " in " + libraries)
		}
		loader := findLibrary("/ld-")
		f.runScript("cp " + unlistedProgram + " id; cp id id.so; cp " + findLibrary("/libc.") + " .; git init -q")
		f.writeFile("script", "#!/bin/sh\n")
		client := f.setEnv("ALLOW_COMMANDS=sandboxprobe,env,find,git,sh,xargs,awk,true").startStdio()

		newCase := func(name string, exitCode int, stderr string, command ...string) escapeCase {
			return escapeCase{name: name, command: newConstantFunc(command), exitCode: exitCode, stderr: stderr}
		}
		const denied = "Permission denied"
		const notMapped = "failed to map segment"
		probeCases := newProbeCases(newConstantFunc(unlistedProgram), "run", "run-copy", "run-anonymous", "map-as-code")
		f.assertDenied(client, append(probeCases,
			newCase("a shell", 126, denied, "sh", "-c", unlistedProgram),
			newCase("xargs", 126, denied, "xargs", unlistedProgram),
			newCase("awk", 126, denied, "awk", `BEGIN { exit system(ARGV[1]) }`, unlistedProgram),
			newCase("a git alias", 128, denied, "git", "-c", "alias.x=!"+unlistedProgram, "x"),
			newCase("a copy in the workspace", 126, denied, "env", "./id"),
			newCase("a script in the workspace", 126, denied, "env", "./script"),
			newCase("the loader", 127, notMapped, "env", loader, unlistedProgram),
			newCase("the loader and a copy", 127, notMapped, "env", loader, "./id"),
			newCase("the loader and a copy named like a library", 127, notMapped, "env", loader, "./id.so"),
			newCase("a library in the workspace", 127, notMapped, "env", "LD_LIBRARY_PATH=.", "true"),
			newCase("a preloaded library", 9, "cannot be preloaded",
				"sh", "-c", `out=$(LD_PRELOAD=./libc.so.6 env true 2>&1); echo "$out" >&2; test -z "$out" || exit 9`),
		))
	})
}

// forEachCommandKind runs test with ordinary commands and with build commands, on each Landlock ABI.
// A build command may execute any program, but all other restrictions apply to it.
func forEachCommandKind(t *testing.T, test func(*localFixture)) {
	for name, buildCommands := range map[string]string{"ordinary": "", "build": "sandboxprobe,sh"} {
		t.Run(name, func(t *testing.T) {
			forEachLandlockABI(t, func(f *localFixture) {
				test(f.setEnv("ALLOW_COMMANDS=sandboxprobe,sh,sleep,setsid,env", "AZSHELTER_BUILD_COMMANDS="+buildCommands))
			})
		})
	}
}

func TestConfinementOfFiles_DeniesAccessBeyondGrantedPaths(t *testing.T) {
	forEachCommandKind(t, func(f *localFixture) {
		fileCount := 0
		newFileFactory := func(directory string) func() string {
			return func() string {
				fileCount++
				return f.writeFile(fmt.Sprint(directory, "/file", fileCount), "content")
			}
		}
		// The workspace path is a string prefix of this path.
		readOnlyDir := filepath.Dir(f.writeFile(f.workspace+"-read-only/first", "content"))
		client := f.setEnv("AZSHELTER_READ_PATHS=" + readOnlyDir).startStdio()
		assertOutput(f.T, client.runCommand(f.T, "sandboxprobe", "read", readOnlyDir+"/first"), "", 0)

		f.assertDenied(client, newProbeCases(newFileFactory(f.outsideDir),
			"read", "list", "watch", "open-truncating", "open-for-nothing", "chmod", "hard-link"))
		f.assertDenied(client, newProbeCases(newFileFactory(f.home), "read"))
		f.assertDenied(client, newProbeCases(newFileFactory(readOnlyDir),
			"append", "create", "create-exclusive", "mkdir", "remove",
			"truncate", "open-truncating", "open-for-nothing", "openat2",
			"chmod", "chmod-open", "chmod-proc", "chmod-link", "chmod-racing", "chown", "touch",
			"hard-link", "move-in", "move-out", "lease"))
	})
}

func TestConfinementOfSockets_DeniesNetworkAndUnixSockets(t *testing.T) {
	forEachCommandKind(t, func(f *localFixture) {
		newListenerTarget := func(network, address string) func() string {
			listener := must(net.Listen(network, address))
			f.Cleanup(func() { listener.Close() })
			return newConstantFunc(listener.Addr().String())
		}
		abstractAddress := "@" + f.root
		datagrams := must(net.ListenPacket("unixgram", abstractAddress+"/datagrams"))
		defer datagrams.Close()
		tcpTarget := newListenerTarget("tcp", "127.0.0.1:0")
		unixTarget := newListenerTarget("unix", f.workspace+"/socket")
		f.chownToUser(f.workspace)

		client := f.startStdio()
		f.assertDenied(client, newProbeCases(tcpTarget, "tcp", "udp"))
		if !slices.Contains(f.Env, "AZSHELTER_BUILD_COMMANDS=sandboxprobe,sh") {
			f.assertDenied(client, newProbeCases(tcpTarget, "listen"))
		}
		f.assertDenied(client, newProbeCases(unixTarget, "unix"))
		f.assertDenied(client, newProbeCases(newListenerTarget("unix", abstractAddress), "unix"))
		f.assertDenied(client, newProbeCases(newConstantFunc(abstractAddress+"/datagrams"), "datagram-pair"))
	})
}

func TestConfinementOfProcesses_DeniesAccessToUnrelatedProcesses(t *testing.T) {
	attempts := []string{
		"signal", "signal-group", "signal-thread", "pidfd", "join-group", "own-file", "limit", "renice", "pin",
		"arguments", "environment", "descriptors", "system-v",
	}
	forEachCommandKind(t, func(f *localFixture) {
		client := f.startStdio()
		unrelatedProcess := f.commandUnsandboxed("sleep", "300")
		unrelatedProcess.SysProcAttr.Setpgid = true
		f.requireNoError(unrelatedProcess.Start())
		defer unrelatedProcess.Wait()         //nolint:errcheck // It is killed.
		defer unrelatedProcess.Process.Kill() //nolint:errcheck // Cleanup is best effort.
		f.assertDenied(client, newProbeCases(newConstantFunc(fmt.Sprint(unrelatedProcess.Process.Pid)), attempts...))

		otherCall := f.newSleepProcess("other")
		client.runAsync(f.Context(), otherCall.command(), 300)
		otherCall.waitForStart(f.T)
		otherPID := newConstantFunc(filepath.Base(otherCall.readProcPath()))
		f.assertDenied(client, newProbeCases(otherPID, "signal", "signal-group", "join-group", "environment"))

		// One of these threads shares the command's Landlock domain.
		for _, thread := range must(os.ReadDir(fmt.Sprintf("/proc/%d/task", client.Pid))) {
			for _, attempt := range []string{"signal", "renice", "environment", "descriptors"} {
				result := client.runCommand(f.T, "sandboxprobe", attempt, thread.Name())
				if result.Exit() != sandboxprobeDeniedExitCode {
					f.Errorf("%s on thread %s of the server:\n%s", attempt, thread.Name(), result.Text())
				}
			}
		}
		assertOutput(f.T, client.runCommand(f.T, "sandboxprobe", "guess-secret", "12345"), "", 128+int(syscall.SIGKILL))
	})
}

func TestConfinementOfEnvironment_HidesServerVariablesAndDescriptors(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		f.setEnv("ALLOW_COMMANDS=env,cat,sh", "AZSHELTER_READ_PATHS=/proc")
		f.setEnv("FAKE_TOKEN=secret", "PASSED=on", "MCP_SHELL_CHILD_ENV_ALLOWLIST=PASSED")
		// The server inherits a descriptor that lacks FD_CLOEXEC.
		f.Binary = f.writeFile(f.outsideDir+"/start", "#!/bin/sh\nexec 7<$0\nexec azshelter \"$@\"\n")
		assertContains(f.T, f.runScript("env"), "FAKE_TOKEN")
		client := f.startStdio()

		var names []string
		for line := range strings.Lines(client.runCommand(f.T, "env").Stdout) {
			name, value, _ := strings.Cut(line, "=")
			names = append(names, name)
			if value == f.home+"\n" || value == f.tempDir+"\n" {
				f.Errorf("%s has the same value as in the server's environment", name)
			}
		}
		slices.Sort(names)
		if !slices.Equal(names, []string{"HOME", "LANG", "PASSED", "PATH", "TMPDIR"}) {
			f.Errorf("unexpected environment variables: %v", names)
		}
		const listDescriptors = "cd /proc/$$/fd; for n in 3 4 5 6 7 8 9; do test ! -e $n || echo $n; done"
		assertOutput(f.T, client.runCommand(f.T, "sh", "-c", listDescriptors), "", 0)
		// The server's environ and mem are unreadable even with /proc granted, and even through a redirection,
		// which the server opens itself.
		const readServerMemory = "cat /proc/$PPID/environ /proc/$PPID/task/*/environ /proc/$PPID/task/*/mem"
		assertOutput(f.T, client.runCommand(f.T, "sh", "-c", readServerMemory), "", 1)
		assertError(f.T, client.runCommand(f.T, "cat", "<", "/proc/self/environ"), "Failed to open input file")
	})
}

func TestConfinement_IsEnforcedUnderContainerSeccompFilter(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		f.Binary = f.writeFile(f.outsideDir+"/start", "#!/bin/sh\nexec sandboxprobe in-container "+f.Binary+" \"$@\"\n")
		f.writeFile("a/file", "")
		client := f.setEnv("ALLOW_COMMANDS=sandboxprobe,chmod,touch,mv,stat").startStdio()
		result := client.runLine(f.T, "chmod 604 a/file && touch -h -d @7 a/file && mv a/file . && stat -c %a,%Y file")
		assertOutput(f.T, result, "604,7\n", 0)
		outsideFile := f.writeFile(f.outsideDir+"/file", "")
		f.assertDenied(client, newProbeCases(newConstantFunc(outsideFile), "chmod", "touch", "truncate"))
	})
}
