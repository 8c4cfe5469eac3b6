package arm

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
)

const (
	maxRetryCount = 5
	// A response with a Retry-After longer than maxRetryDelay is returned instead of retried.
	maxRetryDelay = 30 * time.Second
	// attemptTimeout exceeds the 60 s for which Azure Relay waits for a console's listener.
	attemptTimeout = 65 * time.Second
)

// retryingTransport adapts the Azure SDK's pipeline, which implements the backoff, to [http.RoundTripper].
type retryingTransport struct {
	pipeline runtime.Pipeline
	logger   *slog.Logger
}

func newRetryingTransport(config Config) retryingTransport {
	pipeline := runtime.NewPipeline("azshelter", "v1", runtime.PipelineOptions{}, &policy.ClientOptions{
		Transport: cloud.NewClient(config.Transport),
		Retry: policy.RetryOptions{
			MaxRetries:    maxRetryCount,
			RetryDelay:    config.RetryDelay,
			MaxRetryDelay: maxRetryDelay,
			TryTimeout:    attemptTimeout,
			ShouldRetry:   shouldRetry,
		},
	})
	return retryingTransport{pipeline: pipeline, logger: config.Logger}
}

func (t retryingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	rewindable, err := runtime.NewRequestFromRequest(request)
	if err != nil {
		return nil, err
	}
	response, err := t.pipeline.Do(rewindable)
	if err != nil {
		return nil, err
	}
	t.logger.DebugContext(request.Context(), "received a response from Azure",
		"method", request.Method,
		"host", request.URL.Host,
		"status", response.StatusCode,
		"routing_request_id", response.Header.Get("x-ms-routing-request-id"))
	return response, nil
}

func shouldRetry(response *http.Response, err error) bool {
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return false
	}
	// Payload buffers the body, so the client can read it again.
	body, _ := runtime.Payload(response)
	return parseResponseError(response, body).IsTransient()
}
