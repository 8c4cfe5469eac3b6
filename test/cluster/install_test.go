//go:build cluster && linux

package cluster

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/internal/auth"
)

// helmPrograms lists the helm executables that the install test covers. The other tests use the first.
var helmPrograms = strings.Fields(cmp.Or(os.Getenv("HELM"), "helm"))

func TestHelmInstall_RejectsCallersUntilKeyIsAdded(t *testing.T) {
	for _, helm := range helmPrograms {
		t.Run(strings.TrimSpace(namespace{T: t}.runProgram(nil, helm, "version", "--short")), func(t *testing.T) {
			n := newNamespace(t)
			notes := n.runProgram(nil, helm, n.buildHelmArgs("install", "--wait", timeoutFlag)...)
			n.assertContains(notes, "azshelter rejects all requests")
			n.assertContains(n.runProgram(nil, helm, "test", "azshelter", "--logs", timeoutFlag), "Without a token: 401")
			pods := n.listPodUIDs(serviceSelector)
			certificate := n.getField("secret/azshelter-exec-tls", "{.data}")

			const invalidIssuer = "--set=policy.issuers[0].name=a,policy.issuers[0].url=oops,policy.issuers[0].audience=a"
			if _, err := n.runWithError(nil, helm, n.buildHelmArgs("upgrade", invalidIssuer, timeoutFlag)...); err == nil {
				t.Error("helm upgrade accepted an invalid policy")
			}
			key := auth.NewKey()
			n.runKubectl("create", "secret", "generic", "key", "--from-literal=token="+key+"\n")
			n.runProgram(nil, helm, n.buildHelmArgs("upgrade",
				"--set=test.tokenSecret=key,policy.apiKeys[0].name=me",
				"--set-string=policy.apiKeys[0].sha256="+auth.HashToken(key))...)
			// Annotating a pod makes the kubelet refresh its ConfigMap volumes now, instead of within a minute.
			n.runKubectl("annotate", "pods", serviceSelector, "refresh=true")
			n.waitUntil("the API key is accepted", func() error {
				_, err := n.runWithError(nil, helm, "test", "azshelter", timeoutFlag)
				return err
			})
			n.assertContains(n.runKubectl("logs", "pod/azshelter-test"), "Tools: shell_execute\n", `"exit_code": 0`)

			n.runKubectl("create", "job", "renewal", "--from=cronjob/azshelter-renewal")
			n.runKubectl("wait", "job/renewal", "--for=condition=Complete", timeoutFlag)
			if !slices.Equal(pods, n.listPodUIDs(serviceSelector)) ||
				certificate != n.getField("secret/azshelter-exec-tls", "{.data}") {
				t.Error("a pod or a certificate was replaced")
			}
		})
	}
}

func TestKubectlApply_InstallsAndUpgradesRenderedChart(t *testing.T) {
	n := newNamespace(t)
	for _, values := range []string{"--set=exec.replicas=1", "--set=front.replicas=1"} {
		n.applyManifests(n.runProgram(nil, helmPrograms[0], n.buildHelmArgs("template", "--skip-tests", values)...))
		n.waitForRollout()
	}
	args := n.buildHelmArgs("template", "--show-only=templates/tests/call.yaml")
	n.applyManifests(n.runProgram(nil, helmPrograms[0], args...))
	n.runKubectl("wait", "pod/azshelter-test", "--for=jsonpath={.status.phase}=Succeeded", timeoutFlag)
}
