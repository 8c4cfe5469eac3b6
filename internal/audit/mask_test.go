package audit_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/internal/audit"
)

func TestMask_MasksSecrets(t *testing.T) {
	for _, command := range [][]string{
		{"tool", "--password", "SESAME"},
		{"tool", "--admin-password=two SESAME"},
		{"env", "GITHUB_TOKEN=SESAME", "tool"},
		{"git", "clone", "https://user:SESAME@example.com/x"},
		{"curl", "-H", "Authorization: Bearer SESAME"},
		{"mysql", "-pSESAME"},
		{"az login -pSESAME"},
		{"DB_PASS=SESAME SECRET_KEY_BASE=\"$a SESAME\" tool"},
		{"git", "clone", "https://user:SESAME/x@example.com"},
		{"curl", "-u", "user:SESAME"},
		{"curl", "https://example.com/blob?sv=1&sig=SESAME"},
		{"tool", "Endpoint=x;AccountKey=SESAME;Suffix=y"},
		{"tool", `{"clientSecret": "SESAME"}`},
		{"echo", "eyJhbGciOiJSUzI1NiJ9.SESAME.signature"},
		{"echo", "azs_SESAMESESAMESESAME"},
		{"az login --service-principal -u app -p 'two SESAME'"},
		{"az keyvault secret set --name n \\\n --value \"a\\\" SESAME\""},
		{"cat <<E\n-----BEGIN PRIVATE KEY-----\nSESAME\nE"},
	} {
		masked := strings.Join(audit.Mask(command), " ")
		if strings.Contains(masked, "SESAME") || !strings.Contains(masked, "***") {
			t.Errorf("%q became %q", command, masked)
		}
	}
}

func TestMask_KeepsCommandWithoutSecrets(t *testing.T) {
	for _, command := range [][]string{
		{"mkdir", "-p", "a/b"},
		{"curl", "x", "|", "sort", "-u", "|", "wc"},
		{"grep", "-r", "password", "src"},
		{"git", "checkout", "0123456789abcdef0123456789abcdef01234567"},
		{"az group list --query \"[?location=='westeurope'].name\" -o tsv"},
	} {
		if masked := audit.Mask(command); !slices.Equal(masked, command) {
			t.Errorf("%q became %q", command, masked)
		}
	}
}

func TestMask_KeepsCommandNextToSecret(t *testing.T) {
	for _, script := range []string{
		`TOKEN="$(az group delete)"`, `TOKEN=$(az group delete)`, "TOKEN=`az group delete`",
		"cat <<E\n-----BEGIN PRIVATE KEY-----\nx\n-----END PRIVATE KEY-----\nE\naz group delete",
	} {
		if masked := audit.Mask([]string{script})[0]; !strings.Contains(masked, "az group delete") {
			t.Errorf("%q became %q", script, masked)
		}
	}
}

func TestMask_TruncatesLongCommand(t *testing.T) {
	command := slices.Repeat([]string{strings.Repeat("x", 10_000)}, 100)
	if size := len(strings.Join(audit.Mask(command), " ")); size > 17<<10 {
		t.Errorf("the masked command has %d bytes", size)
	}
}
