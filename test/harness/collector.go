//go:build linux

package harness

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	collectorv1 "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// Collector receives OTLP over HTTP at URL. The caller must call Close.
type Collector struct {
	*httptest.Server

	mu      sync.Mutex // guards the fields below
	spans   []Span
	metrics []byte
}

// Span is an exported span with the service.name of its resource.
type Span struct {
	*tracev1.Span
	Service string
}

// StartCollector starts a Collector on a loopback port.
func StartCollector() *Collector {
	c := &Collector{}
	c.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		c.mu.Lock()
		defer c.mu.Unlock()
		var request collectorv1.ExportTraceServiceRequest
		if r.URL.Path == "/v1/metrics" {
			c.metrics = body
		} else if proto.Unmarshal(body, &request) == nil {
			c.spans = append(c.spans, extractSpans(&request)...)
		}
	}))
	return c
}

func extractSpans(request *collectorv1.ExportTraceServiceRequest) (spans []Span) {
	for _, batch := range request.GetResourceSpans() {
		service := ""
		for _, attribute := range batch.GetResource().GetAttributes() {
			if attribute.GetKey() == "service.name" {
				service = attribute.GetValue().GetStringValue()
			}
		}
		for _, scope := range batch.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				spans = append(spans, Span{span, service})
			}
		}
	}
	return spans
}

// Spans returns all spans received so far.
func (c *Collector) Spans() []Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

// Metrics returns the protobuf-encoded body of the most recent metrics export.
func (c *Collector) Metrics() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.metrics
}
