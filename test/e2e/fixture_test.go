//go:build linux

package e2e

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/azshelter/azshelter/internal/rpc"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/test/emulator"
	"github.com/azshelter/azshelter/test/harness"
)

// localFixture is a temporary directory tree and the configuration of the servers that start in it.
// The tree has a home directory, a workspace, and outsideDir, to which commands have no access.
type localFixture struct {
	*testing.T
	harness.ProcessConfig
	root, workspace, outsideDir, home, tempDir string
}

func newLocalFixture(t *testing.T, env ...string) *localFixture {
	return newLocalFixtureAsUser(t, nil, env...)
}

// newLocalFixtureAsUser returns a fixture whose files and servers belong to user, or to the current user if user is nil.
func newLocalFixtureAsUser(t *testing.T, user *syscall.Credential, env ...string) *localFixture {
	t.Helper()
	// t.TempDir is inaccessible to other users, and its path is too long for a Unix socket address.
	root := must(os.MkdirTemp("", "e2e-")) //nolint:usetesting // See above.
	t.Cleanup(func() { os.RemoveAll(root) })
	root = must(filepath.EvalSymlinks(root))
	f := &localFixture{
		T:          t,
		root:       root,
		workspace:  root + "/w",
		outsideDir: root + "/outside",
		home:       root + "/home",
		tempDir:    root + "/tmp",
	}
	f.ProcessConfig = harness.ProcessConfig{Binary: programDir + "/azshelter", Directory: f.workspace, User: user}
	f.setEnv("PATH="+programDir+":"+os.Getenv("PATH"), "HOME="+f.home, "TMPDIR="+f.tempDir)
	f.setEnv("AZSHELTER_WORKSPACE=" + f.workspace)
	f.setEnv(env...)
	for _, directory := range []string{f.workspace, f.outsideDir, f.home, f.tempDir} {
		f.requireNoError(os.Mkdir(directory, 0o755))
	}
	f.chownToUser(root)
	return f
}

// setEnv adds environment variables for the servers that start after it returns.
func (f *localFixture) setEnv(env ...string) *localFixture {
	f.ProcessConfig = f.WithEnv(env...)
	return f
}

// startAzure starts the Azure emulator and enables the Azure tools.
func (f *localFixture) startAzure() *emulator.Azure {
	return f.startAzureWithOptions(emulator.Options{})
}

func (f *localFixture) startAzureWithOptions(options emulator.Options) *emulator.Azure {
	azure := must(emulator.Start(options))
	f.Cleanup(func() { f.requireNoError(azure.Close()) })
	f.setEnv(azure.Env()...).setEnv("AZSHELTER_AZURE=full")
	return azure
}

// chownToUser recursively changes the owner of tree to f.User, if that is set.
func (f *localFixture) chownToUser(tree string) {
	if f.User != nil {
		f.requireNoError(filepath.WalkDir(tree, func(path string, _ fs.DirEntry, _ error) error {
			return os.Lchown(path, int(f.User.Uid), int(f.User.Gid))
		}))
	}
}

// writeFile creates a file and returns its absolute path. A relative path is resolved against the workspace.
// The file is executable if content starts with "#!".
func (f *localFixture) writeFile(path, content string) string {
	f.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(f.workspace, path)
	}
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	f.requireNoError(os.MkdirAll(filepath.Dir(path), 0o755))
	// A child forked by a parallel test would inherit the open descriptor, and execve would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	f.requireNoError(os.WriteFile(path, []byte(content), mode))
	f.chownToUser(filepath.Dir(path))
	return path
}

// commandUnsandboxed returns a command that runs args as f.User, outside the sandbox.
func (f *localFixture) commandUnsandboxed(args ...string) *exec.Cmd {
	config := f.ProcessConfig
	config.Binary = "env"
	return config.Command(args...)
}

// runScript runs a bash script outside the sandbox and returns its stdout and stderr. It fails the test on error.
func (f *localFixture) runScript(script string) string {
	f.Helper()
	output, err := f.commandUnsandboxed("bash", "-ec", script).CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func (f *localFixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *localFixture) stopOnCleanup(server *harness.Process) {
	f.Cleanup(func() {
		if err := server.Stop(); err != nil {
			f.Error(err)
		}
	})
}

func (f *localFixture) startServer(args ...string) *harness.Process {
	f.Helper()
	server, err := f.StartServer(args...)
	f.requireNoError(err)
	f.stopOnCleanup(server)
	return server
}

func (f *localFixture) startServices() (front, exec, cloudShell *harness.Process) {
	f.Helper()
	servers, err := f.StartSeparateServices()
	for _, server := range servers {
		f.stopOnCleanup(server)
	}
	f.requireNoError(err)
	return servers[0], servers[1], servers[2]
}

// startExec starts "azshelter serve exec" and returns a gRPC client of it.
func (f *localFixture) startExec() (*harness.Process, execv1.ExecServiceClient) {
	server := f.startServer("serve", "exec")
	conn := must(rpc.Dial(server.Address, rpc.TLSOptions{}, rpc.RoundRobin))
	f.Cleanup(func() { conn.Close() })
	return server, execv1.NewExecServiceClient(conn)
}

// mcpClient is an MCP client whose methods fail the test on a transport or protocol error.
type mcpClient struct{ *harness.StdioClient }

// startStdio starts "azshelter stdio" and returns an initialized client.
func (f *localFixture) startStdio() mcpClient {
	f.Helper()
	server, err := f.Start("stdio")
	f.requireNoError(err)
	f.stopOnCleanup(server.Process)
	f.requireNoError(server.Initialize(f.Context()))
	return mcpClient{server}
}

func (c mcpClient) callTool(t *testing.T, tool string, args any) harness.Result {
	t.Helper()
	result, err := c.Call(t.Context(), tool, args)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func (c mcpClient) runCommand(t *testing.T, command ...string) harness.Result {
	t.Helper()
	return c.callTool(t, "shell_execute", harness.Args{"command": command})
}

// runLine splits commandLine at whitespace and calls shell_execute.
func (c mcpClient) runLine(t *testing.T, commandLine string) harness.Result {
	t.Helper()
	return c.runCommand(t, strings.Fields(commandLine)...)
}

func (c mcpClient) runWithTimeout(t *testing.T, command []string, timeoutSeconds float64) harness.Result {
	t.Helper()
	return c.callTool(t, "shell_execute", harness.Args{"timeout": timeoutSeconds, "command": command})
}

// runAsync calls shell_execute in a goroutine. The channel receives the result, which is zero if the request fails.
func (c mcpClient) runAsync(ctx context.Context, command []string, timeoutSeconds float64) <-chan harness.Result {
	return callAsync(ctx, c.Client, harness.Args{"timeout": timeoutSeconds, "command": command})
}

// callAsync is runAsync for any client and any arguments of shell_execute.
func callAsync(ctx context.Context, client *harness.Client, args harness.Args) <-chan harness.Result {
	results := make(chan harness.Result, 1)
	go func() {
		result, _ := client.Call(ctx, "shell_execute", args)
		results <- result
	}()
	return results
}

// forEachLandlockABI runs test with the Landlock ABI capped at 1, 3 and 255 (no cap). If the current user is root,
// ABI 1 and 255 run as nobody, because a pod runs unprivileged, also on the oldest kernel.
func forEachLandlockABI(t *testing.T, test func(*localFixture)) {
	users := map[string]*syscall.Credential{"1": nil, "3": nil, "255": nil}
	if os.Getuid() == 0 {
		users["1"] = nobody
		users["255"] = nobody
	}
	for abi, user := range users {
		t.Run("ABI "+abi, func(t *testing.T) {
			t.Parallel()
			test(newLocalFixtureAsUser(t, user, "AZSHELTER_LANDLOCK_ABI="+abi))
		})
	}
}

var nobody = &syscall.Credential{Uid: 65534, Gid: 65534}
