//go:build linux && az

package e2e

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/test/emulator"
	"github.com/azshelter/azshelter/test/harness"
)

const (
	// realTokenPrefix is the start of every access token that the emulator signs.
	realTokenPrefix = "eyJhbGciOiJIUzI1Ni"

	listGroups = "group list --query [].name -o tsv"
	groupNames = "rg-production\nrg-staging\n"
	// Debian's `az keyvault` lacks a module.
	readSecret = "rest --resource https://vault.azure.net " +
		"-u https://example.vault.azure.net/secrets/password --query value -o tsv"
)

// runAz calls azure_cli and, if the call returns a running job, waits for the job to finish.
func (c mcpClient) runAz(t *testing.T, commandLine string) harness.Result {
	t.Helper()
	return c.waitForJob(t, c.callTool(t, "azure_cli", harness.Args{"command": commandLine}))
}

func (c mcpClient) waitForJob(t *testing.T, result harness.Result) harness.Result {
	t.Helper()
	for attempt := 0; result.Running && attempt < 10; attempt++ {
		result = c.callTool(t, "azure_job_output", harness.Args{"job": result.Job})
	}
	return result
}

func (f *azureFixture) waitForAuditedRequest(phrase string) audit.Record {
	f.Helper()
	return f.waitForAuditRecord(f.cloudShell, func(r audit.Record) bool {
		return strings.Contains(strings.Join(r.AzureRequests, "\n"), phrase)
	})
}

func TestRealAzRead_DeniesEveryFormOfWrite(t *testing.T) {
	f := newAzureFixture(t, emulator.Options{})
	reader := f.newReader()
	assertOutput(t, reader.runAz(t, listGroups), groupNames, 0)
	result := reader.runAz(t, "resource show --ids "+emulator.StorageAccountID+" --query kind -o tsv")
	assertOutput(t, result, "StorageV2\n", 0)
	const graphQuery = "rest -m post -u '/providers/Microsoft.ResourceGraph/resources?api-version=2022-09-01' " +
		"-b {} --query count"
	assertOutput(t, reader.runAz(t, graphQuery), "1\n", 0)
	for _, commandLine := range []string{
		"group create -n new -l westeurope",
		"group delete -n rg-staging --yes",
		"storage account keys list -g rg-production -n example",
		"resource invoke-action --ids " + emulator.StorageAccountID + " --action listKeys",
		"rest -m post -u https://management.azure.com/batch -b {}",
		"rest -u " + emulator.StorageAccountID + " --headers X-HTTP-Method=DELETE",
		readSecret,
	} {
		result := reader.runAz(t, commandLine)
		if !strings.Contains(result.Notes, "Access is read-only") || result.Exit() <= 0 {
			t.Errorf("%s: %s", commandLine, result.Text())
		}
	}
	for _, r := range f.readerAzure.Requests() {
		isLogin := r.Host == "login.microsoftonline.com"
		isRead := r.Method == http.MethodGet || strings.Contains(r.Path, "ResourceGraph")
		if !isLogin && (r.User != emulator.UserID || !isRead) {
			t.Errorf("Azure received an unexpected request: %+v", r)
		}
	}
	f.waitForAuditedRequest("/resourcegroups/rg-staging refused")
}

func TestRealAzRead_RedactsSecretsAndKeepsTimestamps(t *testing.T) {
	f := newAzureFixture(t, emulator.Options{})
	reader := f.newReader()
	accounts := reader.runAz(t, "storage account list -g rg-staging --query [].keyCreationTime.key1 -o tsv")
	if !strings.HasPrefix(accounts.Stdout, "2026-03-02T09:30:00") || accounts.Exit() != 0 || accounts.Notes != "" {
		t.Errorf("got %s, expected the timestamp and no note", accounts.Text())
	}

	const showDeployment = "deployment group show -g rg-staging -n app"
	deployment := reader.runAz(t, showDeployment)
	assertContains(t, deployment.Stdout, "AccountName=staging;AccountKey=REDACTED;", "sig=REDACTED")
	assertContains(t, deployment.Notes, "Redacted values: 3.")
	if strings.Contains(deployment.Text(), emulator.DeploymentSecret) {
		t.Errorf("the secret is in %s", deployment.Text())
	}
	assertContains(t, f.newOwner().runAz(t, showDeployment).Stdout, "AccountKey="+emulator.DeploymentSecret)
}

func TestRealAzFull_WritesWithoutExposingToken(t *testing.T) {
	f := newAzureFixture(t, emulator.Options{})
	owner := f.newOwner()
	assertOutput(t, owner.runAz(t, "group create -n new -l westeurope --query name -o tsv"), "new\n", 0)
	createRequest := "PUT management.azure.com/subscriptions/" + emulator.SubscriptionID + "/resourcegroups/new 201"
	record := f.waitForAuditedRequest(createRequest)
	if record.Caller != "entra:"+f.ownerAzure.User() {
		t.Errorf("the audit record is %+v", record)
	}
	assertOutput(t, owner.runAz(t, "group update -n new --set tags.a=b --query name -o tsv"), "new\n", 0)
	assertOutput(t, owner.runAz(t, "ad signed-in-user show --query id -o tsv"), f.ownerAzure.User()+"\n", 0)
	assertOutput(t, owner.runAz(t, readSecret), emulator.VaultSecret+"\n", 0)

	const requestUnknownHost = "rest --debug -u https://example.invalid/ --resource https://management.azure.com/"
	observedText := ""
	for commandLine, phrase := range map[string]string{
		"account get-access-token":                         "azshelter-placeholder",
		"group list --debug":                               "rg-production",
		requestUnknownHost:                                 "denied a request to example.invalid",
		strings.Replace(readSecret, "example", "other", 1): "azureHosts",
	} {
		text := owner.runAz(t, commandLine).Text()
		assertContains(t, text, phrase)
		observedText += text
	}
	f.requireNoError(filepath.WalkDir(f.root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			observedText += string(content)
		}
		return nil
	}))
	logs := f.exec.Log() + f.cloudShell.Log() + f.front.Log()
	if !strings.HasPrefix(f.ownerAzure.Token("any"), realTokenPrefix) ||
		strings.Contains(observedText+logs, realTokenPrefix) {
		t.Error("a real token is in a result, a file or a log")
	}
}

func TestRealAz_ReportsResourceOfMissingToken(t *testing.T) {
	f := newAzureFixture(t, emulator.Options{NoConsent: true})
	result := f.newOwner().runAz(t, "ad signed-in-user show")
	assertContains(t, result.Notes, "no token for https://graph.microsoft.com/", "azshelter connect")
	assertError(t, f.newReader().runAz(t, listGroups), "no token for https://management.core.windows.net/", "did not run")
}

func TestRealAz_IsolatesSubscriptionAndFilesPerCaller(t *testing.T) {
	f := newAzureFixture(t, emulator.Options{SecondSubscription: true, PageSize: 1})
	const showSubscriptionID = "account show --query id -o tsv"
	assertOutput(t, f.newReader().runAz(t, "account set -s 'Other subscription'"), "", 0)
	assertOutput(t, f.newOwner().runAz(t, showSubscriptionID), emulator.SubscriptionID+"\n", 0)
	assertOutput(t, f.newReader().runAz(t, showSubscriptionID), emulator.OtherSubscriptionID+"\n", 0)

	const download = "rest -u '" + emulator.StorageAccountID + "?api-version=2022-09-01' --output-file "
	const createGroup = "rest -m put -u '/subscriptions/" + emulator.SubscriptionID + "" +
		"/resourcegroups/new?api-version=2022-09-01' --query name -o tsv -b @"
	owner := f.newOwner()
	assertOutput(t, owner.runAz(t, download+"body.json"), "", 0)
	assertOutput(t, owner.runAz(t, createGroup+"body.json"), "new\n", 0)
	if owner.runAz(t, download+f.outsideDir+"/escaped").Exit() == 0 || pathExists(f.outsideDir+"/escaped") {
		t.Error("az wrote outside the workspace")
	}
	privateFile := f.writeFile(f.outsideDir+"/private", "rg-staging")
	result := owner.runAz(t, "group show -n @"+privateFile)
	assertError(t, result, "not a file that az may read", "did not run")
}

func TestRealAzJobs_ListCancelAndReportExecOutage(t *testing.T) {
	f := newAzureFixture(t, emulator.Options{})
	owner := f.newOwner()
	startWaitingJob := func(group string) harness.Result {
		commandLine := "group wait --exists --interval 1 -n " + group
		result := owner.callTool(t, "azure_cli", harness.Args{"command": commandLine, "timeout": 1})
		if !result.Running {
			t.Fatalf("expected a running job, got %s", result.Text())
		}
		waitUntil(t, "az polls", func() bool {
			return slices.ContainsFunc(f.readerAzure.Requests(), func(r emulator.Request) bool {
				return strings.HasSuffix(r.Path, "/"+group)
			})
		})
		return result
	}

	waitingJob := startWaitingJob("later")
	assertContains(t, owner.callTool(t, "azure_job_output", nil).Text(), waitingJob.Job+" [still running")
	assertError(t, f.newReader().callTool(t, "azure_job_cancel", harness.Args{"job": waitingJob.Job}), "no job")
	assertContains(t, f.newReader().callTool(t, "azure_job_output", nil).Text(), "no jobs")
	owner.runAz(t, "group create -n later -l westeurope")
	assertOutput(t, owner.waitForJob(t, waitingJob), "", 0)
	f.waitForAuditRecord(f.cloudShell, func(r audit.Record) bool {
		return r.Method == "JobEnd" && r.Job == waitingJob.Job && r.ExitCode != nil
	})

	cancelled := owner.callTool(t, "azure_job_cancel", harness.Args{"job": startWaitingJob("never").Job})
	assertOutput(t, cancelled, "", 143)
	assertContains(t, cancelled.Notes, "Azure may have continued")

	orphanedJob := startWaitingJob("lost")
	_ = f.exec.Stop()
	assertError(t, owner.waitForJob(t, orphanedJob), "Azure may have continued")
	assertError(t, owner.runAz(t, listGroups), "exec service", "did not run")
	result := owner.callTool(t, "azure_job_output", harness.Args{"job": "az-before-restart"})
	assertError(t, result, "restarted", "Azure may have continued")
	if f.ownerAzure.TerminalsOpened() > 0 {
		t.Error("sandboxed az opened a Cloud Shell terminal")
	}
}

func TestRealAz_RunsInSingleProcessMode(t *testing.T) {
	t.Parallel()
	azure := must(emulator.Start(emulator.Options{RealAz: true, Government: true}))
	f := newLocalFixture(t, azure.Env()...)
	f.setEnv("AZSHELTER_AZURE=read", "AZSHELTER_CLOUD=usgovernment", "AZSHELTER_OUTPUT_LIMIT=10")
	f.Cleanup(func() { f.requireNoError(azure.Close()) })
	report, _ := f.Command("doctor").Output()
	assertContains(t, string(report), "Sandboxed az", "Subscriptions: 1.")

	client := f.startStdio()
	assertError(t, client.runAz(t, "group list | head"), "--query", "did not run")
	result := client.runAz(t, listGroups)
	pagedStdout := ""
	for offset := new(int64); offset != nil && len(pagedStdout) <= len(groupNames); {
		page := client.callTool(t, "azure_job_output", harness.Args{"job": result.Job, "offset": *offset})
		pagedStdout += page.Stdout
		offset = page.NextOffset
	}
	if !result.Truncated || pagedStdout != groupNames {
		t.Errorf("expected truncated output and complete pages, got %s and pages %q", result.Text(), pagedStdout)
	}
}
