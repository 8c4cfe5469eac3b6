package admin

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestServer_IsHealthyButNotReadyDuringShutdown(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	handler := NewServer(ctx, http.NotFoundHandler()).Handler
	checkStatus := func(path string, expected int) {
		t.Helper()
		recorder := httptest.NewRecorder()
		handler.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, path, nil))
		if recorder.Code != expected {
			t.Errorf("%s: got status %d, expected %d", path, recorder.Code, expected)
		}
	}
	checkStatus("/readyz", http.StatusOK)
	cancel()
	checkStatus("/readyz", http.StatusServiceUnavailable)
	checkStatus("/healthz", http.StatusOK)
}
