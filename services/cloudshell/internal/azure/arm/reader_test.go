package arm_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/arm"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/credential"
	"github.com/azshelter/azshelter/services/cloudshell/internal/gateway"
	"github.com/azshelter/azshelter/services/cloudshell/internal/gateway/armroute"
	"github.com/azshelter/azshelter/test/emulator"
)

func TestRead_ReportsRedactedCountOfEachResponse(t *testing.T) {
	azure, err := emulator.Start(emulator.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer azure.Close()
	public, _ := cloud.Lookup("public")
	proxy := gateway.New(armroute.New(public, azure.Transport()))
	defer proxy.Close()
	policy := gateway.AccessPolicy{Tokens: credential.NewDefaultProvider(azure.Credential(), public, nil), ReadOnly: true}
	reader := arm.Reader{Cloud: public, Session: proxy.Open(policy)}

	for _, test := range []struct {
		id            string
		expectedCount any
	}{{emulator.DeploymentID, 3.0}, {emulator.StorageAccountID, nil}} {
		page, err := reader.Read(t.Context(), test.id, "2022-09-01", "")
		if err != nil {
			t.Fatal(err)
		}
		var members map[string]any
		if err := json.Unmarshal(page.JSON, &members); err != nil {
			t.Fatal(err)
		}
		hasSecret := strings.Contains(string(page.JSON), emulator.DeploymentSecret)
		if hasSecret || members["id"] != test.id || members["@azshelter.redactedCount"] != test.expectedCount {
			t.Errorf("got %s, expected no secret and the count %v", page.JSON, test.expectedCount)
		}
	}
}
