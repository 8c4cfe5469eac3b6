package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

const resourceFormat = `  {
    "changedTime": "2026-%02[1]d-%02[2]dT%02[3]d:%02[4]d:07.%06[5]d+00:00",
    "etag": "%[6]s",
    "id": "/subscriptions/%[7]s/resourceGroups/%[8]s/providers/%[9]s/%[10]s",
    "identity": {
      "principalId": "%[11]s",
      "type": "SystemAssigned"
    },
    "location": "%[12]s",
    "managedBy": null,
    "name": "%[10]s",
    "provisioningState": "Succeeded",
    "resourceGroup": "%[8]s",
    "tags": {
      "costCenter": "%[13]d"
    },
    "type": "%[9]s"
  }`

// generateResourceList returns about size bytes in the format of `az resource list`. Each
// resource has random IDs, so that the output is not unrealistically compressible.
func generateResourceList(size int) string {
	random := rand.New(rand.NewPCG(1, 1))
	newGUID := func() string {
		return fmt.Sprintf("%08x-%04x-%04x-%04x-%012x",
			random.Uint32(), random.IntN(1<<16), random.IntN(1<<16), random.IntN(1<<16), random.Int64N(1<<48))
	}
	pickRandom := func(choices ...string) string { return choices[random.IntN(len(choices))] }

	subscription := newGUID()
	var resources []string
	for total := 0; total < size; {
		resource := fmt.Sprintf(resourceFormat,
			1+random.IntN(12), 1+random.IntN(28), random.IntN(24), random.IntN(60), random.IntN(1_000_000),
			newGUID(), subscription, fmt.Sprint("rg-", random.IntN(200)),
			pickRandom("Microsoft.Compute/virtualMachines", "Microsoft.Storage/storageAccounts", "Microsoft.Web/sites"),
			fmt.Sprintf("app-%08x", random.Uint32()), newGUID(),
			pickRandom("westeurope", "eastus", "southeastasia"), random.IntN(10_000))
		resources = append(resources, resource)
		total += len(resource) + 2
	}
	return "[\n" + strings.Join(resources, ",\n") + "\n]\n"
}
