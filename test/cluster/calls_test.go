//go:build cluster && linux

package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/azshelter/azshelter/test/emulator"
	"github.com/azshelter/azshelter/test/harness"
)

func testAllTools(r release) {
	output := r.runProgram(nil, helmPrograms[0], "test", "azshelter", "--logs", timeoutFlag)
	r.assertContains(output, "azure_cli", `"exit_code": 0`)
	r.assertContains(r.callTool("shell_execute", buildScriptArgs("echo kept >file; cat file")).Stdout, "kept")
	r.assertContains(r.callTool("azure_cli", buildAzArgs("account show")).Stdout, emulator.SubscriptionID)
	r.callTool("azure_shell", harness.Args{"command": "cd /usr"})
	r.callTool("azure_shell_reconnect", harness.Args{})
	job := r.callTool("azure_shell", harness.Args{"command": "pwd; sleep 600", "timeout": 3}).Job
	r.assertContains(r.callTool("azure_job_output", harness.Args{"job": job, "timeout": 1}).Stdout, "/usr")
	if result := r.callTool("azure_job_cancel", harness.Args{"job": job}); result.Running {
		r.Error("the job is still running after azure_job_cancel:", result.Text())
	}
}

func buildAzArgs(line string) harness.Args { return harness.Args{"command": line, "timeout": 100} }

func testAzInSandbox(r release) {
	created := r.callTool("azure_cli", buildAzArgs("group create --name made --location westeurope"))
	r.assertContains(created.Stdout, "/resourceGroups/made")
	token := r.callTool("azure_cli", buildAzArgs("account get-access-token"))
	if token.Exit() != 0 || strings.Contains(token.Text(), r.getFromTestPod("/token")) {
		r.Error("expected az to print a placeholder token, got:", token.Text())
	}
	// The python process is the az fork server.
	r.assertContains(r.runKubectl("exec", "deployment/azshelter-exec", "--", "ps", "-eo", "comm"), "python")
	r.client = r.reader
	r.assertContains(r.callTool("azure_cli", buildAzArgs("group delete --name made --yes")).Text(), "read-only")
	r.assertContains(r.callTool("azure_cli", buildAzArgs("group list")).Stdout, "/resourceGroups/made")
}

func testTracePropagation(r release) {
	const traceID, rootSpanID = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	for tool, args := range map[string]harness.Args{
		"shell_execute": buildScriptArgs("true"),
		"azure_cli":     buildAzArgs("group list"),
	} {
		request := harness.Args{
			"name":      tool,
			"arguments": args,
			"_meta":     harness.Args{"traceparent": "00-" + traceID + "-" + rootSpanID + "-01"},
		}
		if err := r.client.Request(r.Context(), "tools/call", request, nil); err != nil {
			r.Fatal(err)
		}
	}
	r.waitUntil("exec has child spans of both the front and cloudshell-session", func() error {
		var spans map[string]struct{ Parent, Name, Service string }
		if err := json.Unmarshal([]byte(r.getFromTestPod("/traces/"+traceID)), &spans); err != nil {
			return err
		}
		paths := ""
		for _, span := range spans {
			path := span.Service
			for ; span.Parent != rootSpanID && span.Parent != ""; span = spans[span.Parent] {
				path += " < " + spans[span.Parent].Service
			}
			if span.Parent == rootSpanID && strings.HasSuffix(path, "front") {
				paths += path + "\n"
			}
		}
		if !strings.Contains(paths, "exec < azshelter-front") ||
			!strings.Contains(paths, "exec < azshelter-cloudshell-session") {
			return fmt.Errorf("got spans %v", spans)
		}
		return nil
	})
}

func testExecNetworkPolicy(r release) {
	r.applyManifests(r.expandTestdata("worker.yaml"))
	r.runKubectl("wait", "pod/worker", "--for=condition=Ready", timeoutFlag)
	runInWorker := func(token string, command ...string) (string, error) {
		return r.runWithError(nil, "kubectl", append([]string{
			"exec", "worker", "--", "azshelter", "run",
			"--address=azshelter-exec:8443", "--tls-ca=/run/azshelter/ca.crt", "--token-file=" + token, "--",
		}, command...)...)
	}
	const token = "/run/azshelter/token"
	r.waitUntil("the pod that exec.clients selects can call exec", func() error {
		output, err := runInWorker(token, "echo", "hello")
		if err == nil {
			r.assertContains(output, "hello\n")
		}
		return err
	})
	_, err := runInWorker(token, "ls")
	r.assertContains(fmt.Sprint(err), "exit code 126")
	_, err = runInWorker("/var/run/secrets/kubernetes.io/serviceaccount/token", "echo")
	r.assertContains(fmt.Sprint(err), "audience")

	r.runKubectl("label", "pod/worker", "app-")
	r.waitUntil("the same pod cannot connect without its label", func() error {
		if _, err := runInWorker(token, "echo"); !strings.Contains(fmt.Sprint(err), "is not responding") {
			return errors.Join(errors.New("the pod can still connect; does the cluster enforce NetworkPolicy?"), err)
		}
		return nil
	})
}

func testExecPodConfinement(r release) {
	const pod = "deployment/azshelter-exec"
	r.runKubectl("exec", pod, "--", "sh", "-ec", "test ! -e /var/run/secrets; test -r /run/azshelter/tls/tls.key")
	result := r.callTool("shell_execute", harness.Args{"command": []string{"cat", "/run/azshelter/tls/tls.key"}})
	r.assertContains(result.Stderr, "Permission denied")

	r.copyProgram(pod, "../sandboxprobe", "build")
	r.copyProgram(pod, "../e2e", "test", "-c")
	const runConfinementTests = "cp /usr/local/bin/azshelter /tmp/bin; " +
		"E2E_PROGRAMS=/tmp/bin /tmp/bin/e2e -test.v -test.parallel=2 -test.timeout=9m -test.run=^TestConfinement | " +
		`grep -v '^ *=== \|^  *--- PASS'`
	output := r.runKubectl("exec", pod, "--", "sh", "-ec", runConfinementTests)
	r.assertContains(output, "--- PASS: TestConfinementOfFiles_DeniesAccessBeyondGrantedPaths", "\nPASS\n")
}

func testIdlePodMemory(r release) {
	const maxWorkingSetBytes = 40 << 20
	workingSetBytes := map[string]int{}
	pods := strings.Fields(r.getField("pods", "{.items[*].metadata.name}", serviceSelector))
	r.waitUntil("the kubelet has measured each pod", func() error {
		for node := range strings.FieldsSeq(r.getField("nodes", "{.items[*].metadata.name}")) {
			var summary struct {
				Pods []struct {
					PodRef struct{ Name, Namespace string }
					Memory struct{ WorkingSetBytes int }
					// Containers is empty until the pod has started.
					Containers []struct{}
				}
			}
			summaryJSON := r.runKubectl("get", "--raw=/api/v1/nodes/"+node+"/proxy/stats/summary")
			if err := json.Unmarshal([]byte(summaryJSON), &summary); err != nil {
				return err
			}
			for _, pod := range summary.Pods {
				if pod.PodRef.Namespace == r.name && len(pod.Containers) > 0 {
					workingSetBytes[pod.PodRef.Name] = pod.Memory.WorkingSetBytes
				}
			}
		}
		for _, pod := range pods {
			if workingSetBytes[pod] < 2<<20 {
				return fmt.Errorf("%s has a working set of only %d bytes", pod, workingSetBytes[pod])
			}
		}
		return nil
	})
	for _, pod := range pods {
		r.Logf("%s: %.1f MiB", pod, float64(workingSetBytes[pod])/(1<<20))
		if workingSetBytes[pod] >= maxWorkingSetBytes {
			r.Errorf("the working set of %s is not below %d MiB", pod, maxWorkingSetBytes>>20)
		}
	}
}
