package lifecycle_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/azshelter/azshelter/cmd/azshelter/internal/lifecycle"
)

func TestDelayedShutdownServer_RespondsWithConnectionClose(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	delayed := lifecycle.WithShutdownDelay(server.Config, time.Hour)
	server.Start()
	defer server.Close()
	hasConnectionClose := func() bool {
		response, err := server.Client().Post(server.URL, "", nil)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		return response.Close
	}
	if hasConnectionClose() {
		t.Error("the server closed a connection before Shutdown")
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	go delayed.Shutdown(ctx) //nolint:errcheck // The deferred cancel interrupts it.
	for !hasConnectionClose() {
		time.Sleep(time.Millisecond)
	}
	if !hasConnectionClose() {
		t.Error("the server kept a new connection alive during the shutdown delay")
	}
}
