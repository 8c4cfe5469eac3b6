//go:build linux

package main

import (
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"sync"

	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

type span struct{ Trace, ID, Parent, Name, Service string }

// collector stores the spans that it receives by OTLP over HTTP.
type collector struct {
	mu    sync.Mutex // guards spans
	spans []span
}

func (c *collector) handleExport(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/v1/traces" {
		return
	}
	var traces tracev1.TracesData
	if body, err := io.ReadAll(r.Body); err != nil || proto.Unmarshal(body, &traces) != nil {
		http.Error(w, "the body is not an OTLP protobuf message", http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, source := range traces.GetResourceSpans() {
		var service string
		for _, attribute := range source.GetResource().GetAttributes() {
			if attribute.GetKey() == "service.name" {
				service = attribute.GetValue().GetStringValue()
			}
		}
		for _, scope := range source.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				c.spans = append(c.spans, span{
					Trace:   hex.EncodeToString(s.GetTraceId()),
					ID:      hex.EncodeToString(s.GetSpanId()),
					Parent:  hex.EncodeToString(s.GetParentSpanId()),
					Name:    s.GetName(),
					Service: service,
				})
			}
		}
	}
}

// handleGetTrace responds with the spans of one trace, keyed by span ID.
func (c *collector) handleGetTrace(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := map[string]span{}
	for _, s := range c.spans {
		if s.Trace == r.PathValue("id") {
			found[s.ID] = s
		}
	}
	_ = json.NewEncoder(w).Encode(found)
}
