package certjob

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"time"
)

const (
	serviceAccountDirectory = "/var/run/secrets/kubernetes.io/serviceaccount/"
	requestTimeout          = 30 * time.Second
	maxErrorBodyBytes       = 1 << 10
)

var errNotFound = errors.New("not found")

// Client implements the subset of the Kubernetes API that [Spec.Renew] needs, in one namespace.
// client-go would double the size of the binary.
type Client struct {
	namespaceURL string
	token        string
	httpClient   *http.Client
	log          *slog.Logger
}

// NewInClusterClient returns a client for the namespace of the pod that this process runs in.
func NewInClusterClient(log *slog.Logger) (*Client, error) {
	namespace, namespaceErr := os.ReadFile(serviceAccountDirectory + "namespace")
	token, tokenErr := os.ReadFile(serviceAccountDirectory + "token")
	caBundle, caErr := os.ReadFile(serviceAccountDirectory + "ca.crt")
	if err := errors.Join(namespaceErr, tokenErr, caErr); err != nil {
		return nil, fmt.Errorf("this command must run in a pod with a service-account token: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(caBundle)
	server := net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	return &Client{
		namespaceURL: fmt.Sprintf("https://%s/api/v1/namespaces/%s", server, namespace),
		token:        string(token),
		httpClient: &http.Client{
			Timeout:   requestTimeout,
			Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}},
		},
		log: log,
	}, nil
}

// dataObject is a Secret or a ConfigMap.
type dataObject[Data any] struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Type       string `json:"type,omitempty"`
	Metadata   struct {
		Name string `json:"name"`
		// ResourceVersion makes a write fail if a concurrent run has modified the object since it was read.
		ResourceVersion string `json:"resourceVersion,omitempty"`
	} `json:"metadata"`
	Data Data `json:"data"`
}

// updateSecret calls update with the data of a Secret, which need not exist, and writes the data if it changed.
func (c *Client) updateSecret(ctx context.Context, name string, update func(secretData) error) error {
	path := "/secrets/" + name
	secret := dataObject[secretData]{APIVersion: "v1", Kind: "Secret", Type: "kubernetes.io/tls", Data: secretData{}}
	secret.Metadata.Name = name
	if err := c.sendRequest(ctx, http.MethodGet, path, nil, &secret); err != nil && !errors.Is(err, errNotFound) {
		return err
	}
	previous := maps.Clone(secret.Data)
	if err := update(secret.Data); err != nil {
		return err
	}
	if maps.EqualFunc(previous, secret.Data, bytes.Equal) {
		c.log.Info("up to date", "secret", name)
		return nil
	}
	c.log.Info("writing", "secret", name)
	return c.applyObject(ctx, path, secret)
}

func (c *Client) applyConfigMap(ctx context.Context, name string, data map[string]string) error {
	configMap := dataObject[map[string]string]{APIVersion: "v1", Kind: "ConfigMap", Data: data}
	configMap.Metadata.Name = name
	return c.applyObject(ctx, "/configmaps/"+name, configMap)
}

// applyObject uses server-side apply, also to create, because a Role can restrict PATCH to resourceNames.
// Permission to POST any Secret would allow obtaining any service account's token.
func (c *Client) applyObject(ctx context.Context, path string, object any) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return c.sendRequest(ctx, http.MethodPatch, path+"?fieldManager=azshelter&force=true", body, new(struct{}))
}

func (c *Client) sendRequest(ctx context.Context, method, path string, body []byte, result any) error {
	request, err := http.NewRequestWithContext(ctx, method, c.namespaceURL+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/apply-patch+yaml")
	response, err := c.httpClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK, http.StatusCreated:
		return json.NewDecoder(response.Body).Decode(result)
	case http.StatusNotFound:
		return errNotFound
	}
	errorBody, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBodyBytes))
	return fmt.Errorf("the API server returned %s: %s", response.Status, errorBody)
}
