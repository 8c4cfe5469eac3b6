// Package cluster tests the Helm chart on the cluster that KUBECONFIG selects, in
// temporary namespaces. `make test-cluster` builds the required images.
package cluster
