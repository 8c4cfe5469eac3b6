//go:build cluster && linux

package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/azshelter/azshelter/test/harness"
)

func buildComponentSelector(name string) string {
	return "--selector=app.kubernetes.io/component=" + name
}

func testJobAfterPodDeletion(r release) {
	const command = "echo before; until test -e ~/go; do sleep 0.2; done; echo after; exit 7"
	job := r.callTool("azure_shell", harness.Args{"command": command, "timeout": 1}).Job
	r.runKubectl("delete", "pods", buildComponentSelector("cloudshell-session"), timeoutFlag)
	r.callTool("azure_shell", harness.Args{"command": "touch ~/go"})
	result := r.callTool("azure_job_output", harness.Args{"job": job, "timeout": 60})
	if result.Stdout != "before\nafter\n" || result.Exit() != 7 {
		r.Error(result.Text())
	}
	r.waitForRollout()
}

// startLoop calls action repeatedly in a goroutine, until stop is called or the test fails.
func (r release) startLoop(action func()) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var worker sync.WaitGroup
	worker.Go(func() {
		for ctx.Err() == nil && !r.Failed() {
			action()
		}
	})
	r.Cleanup(worker.Wait)
	return func() {
		cancel()
		worker.Wait()
	}
}

// assertCallSucceeds may be called from any goroutine.
func (r release) assertCallSucceeds(tool string, args harness.Args) {
	result, err := r.client.Call(r.Context(), tool, args)
	if err != nil || result.IsError || result.Exit() != 0 {
		r.Errorf("%s %v: %v\n%s", tool, args, err, result.Text())
	}
}

// startLoad calls tool continuously with commands that each append a unique line to a file.
// finish stops the load and checks that the file contains each line exactly once.
func (r release) startLoad(tool string, args func(script string) harness.Args) (finish func()) {
	// The 12 s calls ensure that a call is in flight whenever a pod is stopped.
	sleepSeconds := []string{"0.05", "0.2", "12"}
	sent := make([][]string, len(sleepSeconds))
	var stops []func()
	for i := range sleepSeconds {
		stops = append(stops, r.startLoop(func() {
			line := fmt.Sprint(i, "-", len(sent[i]))
			sent[i] = append(sent[i], line)
			r.assertCallSucceeds(tool, args("sleep "+sleepSeconds[i]+"; echo "+line+" >>calls"))
		}))
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
		expected := slices.Sorted(slices.Values(slices.Concat(sent...)))
		executed := slices.Sorted(strings.FieldsSeq(r.callTool(tool, args("cat calls")).Stdout))
		r.Logf("%s: %d calls", tool, len(expected))
		if !slices.Equal(expected, executed) {
			r.Errorf("%s: sent %v\nbut executed %v", tool, expected, executed)
		}
	}
}

// replaceAllPods upgrades the release with a new pod annotation, and returns once every old pod is deleted.
func (r release) replaceAllPods(annotation string, values ...string) {
	oldUIDs := r.listPodUIDs(serviceSelector)
	for _, service := range []string{"front", "cloudshellSession", "exec"} {
		values = append(values, "--set="+service+".podAnnotations.mark="+annotation)
	}
	r.deployChart("upgrade", values...)
	r.waitUntil("the old pods are deleted", func() error {
		if slices.ContainsFunc(r.listPodUIDs(serviceSelector), func(id string) bool { return slices.Contains(oldUIDs, id) }) {
			return errors.New("an old pod still exists")
		}
		return nil
	})
}

func testUpgradeUnderLoad(r release) {
	r.callTool("shell_execute", buildScriptArgs("echo kept >older"))
	finishCommands := r.startLoad("shell_execute", buildScriptArgs)
	finishShell := r.startLoad("azure_shell", func(text string) harness.Args {
		return harness.Args{"command": "cd; " + text, "timeout": 100}
	})
	finishAz := r.startLoop(func() { r.assertCallSucceeds("azure_cli", buildAzArgs("group list")) })
	r.replaceAllPods("upgraded")
	finishAz()
	finishCommands()
	finishShell()
	r.assertContains(r.callTool("shell_execute", buildScriptArgs("cat older")).Stdout, "kept")
}

func testExecScalingUnderLoad(r release) {
	r.replaceAllPods("shared", "--set=exec.workspace.kind=shared,exec.workspace.existingClaim=azshelter-workspace")
	r.callTool("shell_execute", buildScriptArgs(": >calls"))
	frontUIDs := r.listPodUIDs(buildComponentSelector("front"))
	finish := r.startLoad("shell_execute", buildScriptArgs)
	r.runKubectl("scale", "deployment/azshelter-exec", "--replicas=2")
	r.waitForRollout()
	for pod := range strings.FieldsSeq(r.getField("pods", "{.items[*].metadata.name}", buildComponentSelector("exec"))) {
		r.waitUntil(pod+" receives calls", func() error {
			if !strings.Contains(r.runKubectl("logs", pod), "key:tester") {
				return errors.New("its audit log has no record of key:tester")
			}
			return nil
		})
	}
	r.runKubectl("rollout", "restart", "deployment/azshelter-exec")
	r.waitForRollout()
	finish()
	if !slices.Equal(frontUIDs, r.listPodUIDs(buildComponentSelector("front"))) {
		r.Error("the front was restarted")
	}
}

func testEphemeralWorkspaces(r release) {
	// exec.replicas must equal the count that kubectl scale set, because Helm 4 does not override it.
	r.replaceAllPods("ephemeral", "--set=exec.workspace.kind=call,exec.replicas=2")
	r.assertCallSucceeds("shell_execute", buildScriptArgs("echo gone >file"))
	for range 2 {
		r.assertCallSucceeds("shell_execute", buildScriptArgs("test ! -e file"))
	}
	r.assertCallSucceeds("azure_cli", buildAzArgs("group list"))
}
