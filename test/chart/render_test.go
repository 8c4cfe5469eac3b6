//go:build chart

package chart

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/internal/textlimit"
)

const (
	allFeatureValues = "--values=testdata/everything.yaml"
	// maxOutputBytes limits the helm output that a failure message quotes.
	maxOutputBytes = 300
)

func runHelmTemplate(t *testing.T, release string, extraArgs ...string) ([]byte, error) {
	args := append([]string{"template", release, chartDirectory, "--namespace=ns", "--kube-version=1.34.0"}, extraArgs...)
	return exec.CommandContext(t.Context(), "helm", args...).CombinedOutput()
}

func truncateOutput(output []byte) string { return textlimit.Truncate(string(output), maxOutputBytes) }

// renderedChart is the output of helm template.
type renderedChart struct {
	*testing.T
	// objects is keyed by KIND/NAME, where NAME lacks the release prefix.
	objects map[string]map[string]any
}

func renderChart(t *testing.T, release string, args ...string) renderedChart {
	t.Helper()
	text, err := runHelmTemplate(t, release, args...)
	if err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	r := renderedChart{t, map[string]map[string]any{}}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var object map[string]any
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return r
		}
		if err != nil {
			t.Fatal(err)
		}
		if object != nil {
			name := object["metadata"].(map[string]any)["name"].(string)
			r.objects[object["kind"].(string)+"/"+strings.TrimPrefix(name, release+"-")] = object
		}
	}
}

// assertObject checks that the object's JSON, with its quotes removed, contains each pattern.
// A pattern that starts with ! must be absent.
func (r renderedChart) assertObject(object string, patterns ...string) {
	r.Helper()
	if r.objects[object] == nil {
		r.Fatal("the chart did not render", object)
	}
	text := strings.ReplaceAll(string(must(json.Marshal(r.objects[object]))), `"`, "")
	for _, pattern := range patterns {
		substring, isNegated := strings.CutPrefix(pattern, "!")
		if strings.Contains(text, substring) == isNegated {
			r.Errorf("expected %s to match %s:\n%s", object, pattern, text)
		}
	}
}

func (r renderedChart) parsePolicy() *policy.Policy {
	text := r.objects["ConfigMap/policy"]["data"].(map[string]any)["policy.yaml"].(string)
	return must(policy.Parse("policy.yaml", []byte(text)))
}

func TestDefaultValues_RejectAllCallers(t *testing.T) {
	r := renderChart(t, "azshelter")
	if p := r.parsePolicy(); len(p.APIKeys)+len(p.Issuers) > 0 {
		t.Error("the default policy has an API key or an issuer")
	}
	r.assertObject("Deployment/front", "replicas:2")
	r.assertObject("StatefulSet/cloudshell-session", "AZURE_CLI,value:sandbox")
	r.assertObject("Deployment/exec",
		"replicas:1", "type:Recreate", "claimName:azshelter-workspace", "automountServiceAccountToken:false")
	r.assertObject("NetworkPolicy/exec", "!podSelector:{}", "!port:443", "!port:9090")
}

func TestValues_AreAppliedToObjects(t *testing.T) {
	r := renderChart(t, "azshelter", allFeatureValues)
	if len(r.parsePolicy().Issuers) != 1 {
		t.Error("expected one issuer in the rendered policy")
	}
	r.assertObject("Deployment/front",
		"!replicas", "azshelter-exec-pods.ns.svc:8443", "otlp-headers", "azshelter/front:v1.2.3", "!azure.workload")
	r.assertObject("HorizontalPodAutoscaler/front", "minReplicas:2", "maxReplicas:5")
	r.assertObject("Deployment/exec",
		"own-exec:1", "maxUnavailable:0", "terminationGracePeriodSeconds:630", "!azure.workload")
	r.assertObject("PersistentVolumeClaim/workspace", "ReadWriteMany", "nfs")
	r.assertObject("StatefulSet/cloudshell-session", "azure.workload.identity/use:true")
	r.assertObject("ServiceAccount/cloudshell-session", "client-id:4444")
	r.assertObject("ServiceAccount/exec", "!client-id")
	r.assertObject("Certificate/exec", "azshelter-exec-pods.ns.svc", "name:internal")
	r.assertObject("Ingress/front", "host:mcp.example.com", "proxy-read-timeout:1390", "proxy-ssl-verify:on")
	r.assertObject("HTTPRoute/front", "request:1390s")
	r.assertObject("BackendTLSPolicy/front", "name:internal-ca")
	r.assertObject("ServiceMonitor/metrics", "release:prometheus", "port:admin")
	r.assertObject("NetworkPolicy/front",
		"app-routing-system", "app:edge", "port:443", "port:4318", "app:prometheus", "!app:worker")
	r.assertObject("NetworkPolicy/exec", "app:worker", "port:7443", "!app:edge")

	r = renderChart(t, "azshelter", "--set=tls.source=secret,tls.secretName=own,exec.workspace.kind=call,exec.replicas=2")
	r.assertObject("Deployment/exec", "secretName:own", "THROWAWAY_WORKSPACES,value:true", "!claimName")
}

func TestDisabledService_IsNotRendered(t *testing.T) {
	for values, variable := range map[string]string{"exec": "EXEC", "cloudshellSession": "CLOUDSHELL"} {
		r := renderChart(t, "azshelter", "--set="+values+".enabled=false")
		r.assertObject("Deployment/front", variable+"_ADDRESS,value:off")
		for object := range r.objects {
			if strings.Contains(object, strings.ToLower(variable)) {
				t.Error(object, "is rendered although its service is disabled")
			}
		}
	}
	r := renderChart(t, "azshelter", "--set=exec.enabled=false")
	r.assertObject("StatefulSet/cloudshell-session", "AZURE_CLI,value:cloudshell")
	renderChart(t, "azshelter", "--set=front.enabled=false").assertObject("CronJob/renewal", "!front-tls")
}

func TestRendering_IsDeterministic(t *testing.T) {
	if !bytes.Equal(must(runHelmTemplate(t, "azshelter")), must(runHelmTemplate(t, "azshelter"))) {
		t.Error("two renderings differ")
	}
}

func TestPolicyChange_DoesNotChangeWorkloads(t *testing.T) {
	before := renderChart(t, "azshelter")
	after := renderChart(t, "azshelter", "--set=policy.apiKeys[0].name=me,policy.apiKeys[0].sha256="+strings.Repeat("a", 64))
	for _, object := range []string{"Deployment/front", "Deployment/exec", "StatefulSet/cloudshell-session"} {
		if !bytes.Equal(must(json.Marshal(before.objects[object])), must(json.Marshal(after.objects[object]))) {
			t.Error(object, "changed with the policy")
		}
	}
}

func TestLongestReleaseName_KeepsObjectNamesWithinLimits(t *testing.T) {
	for object := range renderChart(t, strings.Repeat("x", 53)).objects {
		kind, name, _ := strings.Cut(object, "/")
		if len(name) > 63 || len(name) > 52 && (kind == "StatefulSet" || kind == "CronJob") {
			t.Error(object, "is too long")
		}
	}
}

func TestInvalidValues_AreRejected(t *testing.T) {
	for values, expectedMessage := range map[string]string{
		"frnt.replicas=1":                                      "frnt",
		"exec.workspace.sise=1Gi":                              "sise",
		"policy.profiles[0].comands={ls}":                      "comands",
		"exec.clients[0].podSelector.matchLabel.app=x":         "matchLabel",
		"publicURL=http://example.com/mcp":                     "publicURL",
		"exec.replicas=2":                                      "only one exec pod",
		"exec.autoscaling.maxReplicas=2":                       "only one exec pod",
		"exec.workspace.kind=shared":                           "ReadWriteMany",
		"exec.enabled=false,cloudshellSession.enabled=false":   "At least one of exec.enabled",
		"tls.secretName=own":                                   "must be set together",
		"tls.source=cert-manager":                              "must be set together",
		"ingress.enabled=true":                                 "publicURL",
		"ingress.enabled=true,publicURL=https://a.example/mcp": "requires a TLS certificate",
		"telemetry.serviceMonitor.enabled=true":                "telemetry.scrapers",
	} {
		text, err := runHelmTemplate(t, "azshelter", "--set="+values)
		if err == nil || !strings.Contains(string(text), expectedMessage) {
			t.Errorf("expected %s to be rejected with %q, got: %s", values, expectedMessage, truncateOutput(text))
		}
	}
	text, err := runHelmTemplate(t, "azshelter", allFeatureValues, "--set=maxTimeoutSeconds=599")
	if err == nil || !strings.Contains(string(text), "profile sre") {
		t.Errorf("expected a profile timeout above maxTimeoutSeconds to be rejected, got: %s", truncateOutput(text))
	}
}

func TestPolicyValues_ChartAndParserAgree(t *testing.T) {
	for setting, isValid := range map[string]bool{
		"azure: Read": true, "azure: FULL": true, "azureIdentity: Service": true, "azure: write": false,
		`limits: {memoryMiB: "512", maxTimeoutSeconds: "60"}`: true, `limits: {diskMiB: "2147483647"}`: true,
		`limits: {diskMiB: "2147483648"}`: false, `limits: {diskMiB: "0"}`: false, `limits: {diskMiB: "1G"}`: false,
		`commands: [{name: make, build: "True"}]`: true, `commands: [{name: make, build: "no"}]`: false,
	} {
		text := "{profiles: [{name: a, match: {subjects: ['key:a']}, " + setting + "}]}"
		values := filepath.Join(t.TempDir(), "values.yaml")
		if err := os.WriteFile(values, []byte("policy: "+text), 0o600); err != nil {
			t.Fatal(err)
		}
		output, chartErr := runHelmTemplate(t, "azshelter", "--values="+values)
		_, parserErr := policy.Parse("policy.yaml", []byte(text))
		if (chartErr == nil) != isValid || (parserErr == nil) != isValid {
			t.Errorf("%s: expected valid=%v, got %v from the parser and %s", setting, isValid, parserErr, truncateOutput(output))
		}
	}
}
