package emulator

import "net/http"

const (
	// DeploymentID names a deployment whose response contains DeploymentSecret three times.
	DeploymentID = stagingProviders + "/Microsoft.Resources/deployments/app"
	// DeploymentSecret is in the outputs of that deployment.
	DeploymentSecret = "emulated-deployment-secret"

	stagingProviders = "/subscriptions/" + SubscriptionID + "/resourceGroups/rg-staging/providers"
)

// registerResourcesWithSecrets adds GET responses that contain secrets, or members that are named like secrets.
func registerResourcesWithSecrets(register func(pattern string, handler http.HandlerFunc)) {
	const prefix = "GET /subscriptions/{id}/resourcegroups/rg-staging/providers"
	const creationTime = "2026-03-02T09:30:00.1234567Z"
	register(prefix+"/microsoft.storage/storageaccounts", newStaticHandler(object{"value": []object{{
		"id": stagingProviders + "/Microsoft.Storage/storageAccounts/staging", "name": "staging", "location": "westeurope",
		"type": "Microsoft.Storage/storageAccounts", "kind": "StorageV2",
		"properties": object{"keyCreationTime": object{"key1": creationTime, "key2": creationTime}},
	}}}))
	register(prefix+"/microsoft.resources/deployments/app", newStaticHandler(object{
		"id": DeploymentID, "name": "app", "type": "Microsoft.Resources/deployments",
		"properties": object{
			"provisioningState": "Succeeded",
			"templateLink":      object{"uri": "https://staging.blob.core.windows.net/t/app.json?sp=r&sig=" + DeploymentSecret},
			"parameters":        object{"sqlPwd": object{"type": "String", "value": DeploymentSecret}},
			"outputs": object{"storage": object{
				"type": "String", "value": "AccountName=staging;AccountKey=" + DeploymentSecret + ";EndpointSuffix=core.windows.net",
			}},
		},
	}))
}
