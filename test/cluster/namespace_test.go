//go:build cluster && linux

package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	chartDirectory  = "../../charts/azshelter"
	commandTimeout  = 10 * time.Minute
	timeoutFlag     = "--timeout=5m"
	serviceSelector = "--selector=app.kubernetes.io/component in (front, cloudshell-session, exec)"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// namespace is a Kubernetes namespace that enforces the Pod Security Standard "restricted".
// It is deleted when its test ends.
type namespace struct {
	*testing.T
	name string
	// variables are substituted into the files in testdata.
	variables map[string]string
}

func newNamespace(t *testing.T) namespace {
	name := "azshelter-test-" + strings.ToLower(rand.Text()[:6])
	n := namespace{t, name, map[string]string{
		"NAMESPACE": name,
		"REGISTRY":  os.Getenv("REGISTRY"),
		"VERSION":   os.Getenv("VERSION"),
	}}
	if n.variables["REGISTRY"] == "" || n.variables["VERSION"] == "" {
		t.Fatal("REGISTRY and VERSION must be set to locate the images: run make test-cluster")
	}
	n.runKubectl("create", "namespace", name)
	t.Cleanup(func() {
		if t.Failed() {
			state, _ := n.runWithError(nil, "kubectl", "get", "pods")
			warnings, _ := n.runWithError(nil, "kubectl", "events", "--types=Warning")
			logs, _ := n.runWithError(nil, "kubectl", "logs", serviceSelector, "--prefix", "--tail=15")
			t.Log(state, warnings, logs)
		}
		n.runKubectl("delete", "namespace/"+name, "persistentvolume/"+name, "--ignore-not-found", "--wait=false")
	})
	n.waitUntil("the namespace has its service account", func() error {
		_, err := n.runWithError(nil, "kubectl", "get", "serviceaccount/default")
		return err
	})
	if !strings.Contains(n.runKubectl("get", "storageclasses"), "(default)") {
		n.variables["NODE"] = n.getField("nodes", "{.items[0].metadata.name}")
		n.applyManifests(n.expandTestdata("volume.yaml"))
		n.runKubectl("wait", "pod/directory", "--for=jsonpath={.status.phase}=Succeeded", timeoutFlag)
		n.runKubectl("delete", "pod/directory")
	}
	n.runKubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
	return n
}

// runWithError runs kubectl or helm in the namespace. It does not use the test's context, so it works in t.Cleanup.
func (n namespace) runWithError(stdin io.Reader, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, program, append([]string{"--namespace=" + n.name}, args...)...)
	var stderr bytes.Buffer
	command.Stdin = stdin
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", command, err, stdout, &stderr)
	}
	return string(stdout), err
}

func (n namespace) runProgram(stdin io.Reader, program string, args ...string) string {
	n.Helper()
	stdout, err := n.runWithError(stdin, program, args...)
	if err != nil {
		n.Fatal(err)
	}
	return stdout
}

func (n namespace) runKubectl(args ...string) string {
	n.Helper()
	return n.runProgram(nil, "kubectl", args...)
}

func (n namespace) getField(resource, jsonPath string, extraArgs ...string) string {
	n.Helper()
	return n.runKubectl(append([]string{"get", resource, "--output=jsonpath=" + jsonPath}, extraArgs...)...)
}

func (n namespace) applyManifests(manifests string) {
	n.Helper()
	n.runProgram(strings.NewReader(manifests), "kubectl", "apply", "--filename=-")
}

func (n namespace) expandTestdata(file string) string {
	template := string(must(os.ReadFile("testdata/" + file)))
	return os.Expand(template, func(name string) string { return n.variables[name] })
}

// buildHelmArgs returns the arguments of a helm subcommand for the chart, with this run's images.
func (n namespace) buildHelmArgs(subcommand string, extraArgs ...string) []string {
	imageValues := "--set=image.registry=" + n.variables["REGISTRY"] + ",image.tag=" + n.variables["VERSION"]
	return append([]string{subcommand, "azshelter", chartDirectory, imageValues}, extraArgs...)
}

func (n namespace) waitForRollout() {
	n.Helper()
	for _, workload := range []string{
		"deployment/azshelter-front", "deployment/azshelter-exec", "statefulset/azshelter-cloudshell-session",
	} {
		n.runKubectl("rollout", "status", workload, timeoutFlag)
	}
}

// listPodUIDs returns the UIDs of the pods that match selector. A replaced pod has a new UID.
func (n namespace) listPodUIDs(selector string) []string {
	return strings.Fields(n.getField("pods", "{.items[*].metadata.uid}", selector))
}

// copyProgram runs go with args in directory, and copies the resulting executable to /tmp/bin in pod.
func (n namespace) copyProgram(pod, directory string, args ...string) {
	n.Helper()
	name := filepath.Base(directory)
	file := filepath.Join(n.TempDir(), name)
	build := exec.CommandContext(n.Context(), "go", append(args, "-o", file)...)
	build.Dir = directory
	architecture := n.getField("nodes", "{.items[0].status.nodeInfo.architecture}")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+architecture)
	if output, err := build.CombinedOutput(); err != nil {
		n.Fatalf("%v: %s", err, output)
	}
	n.runProgram(bytes.NewReader(must(os.ReadFile(file))), "kubectl", "exec", "--stdin", pod, "--",
		"sh", "-ec", `mkdir -p /tmp/bin; cat >"$0"; chmod +x "$0"`, "/tmp/bin/"+name)
}

// waitUntil polls check until it returns nil. description completes the failure message "timed out waiting until".
func (n namespace) waitUntil(description string, check func() error) {
	n.Helper()
	deadline := time.Now().Add(commandTimeout / 3)
	for {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			n.Fatalf("timed out waiting until %s: %v", description, err)
		}
		time.Sleep(500 * time.Millisecond)
	}
}

func (n namespace) assertContains(text string, phrases ...string) {
	n.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			n.Errorf("expected %q in:\n%s", phrase, text)
		}
	}
}
