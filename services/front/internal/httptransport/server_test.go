package httptransport

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"
)

const (
	testTransferTimeout = time.Second
	testTimeout         = time.Minute
)

// forEachProtocol posts to handle over HTTP/1.1 and HTTP/2. waitForHandler returns the result of handle.
func forEachProtocol(
	t *testing.T, handle func(http.ResponseWriter, *http.Request) error,
	test func(t *testing.T, post func(io.Reader) (*http.Response, error), waitForHandler func() error),
) {
	t.Parallel()
	for name, isHTTP2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			handled := make(chan error, 1)
			handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handled <- handle(w, r) })
			server := httptest.NewUnstartedServer(nil)
			server.Config = NewServer(handler, testTransferTimeout, slog.New(slog.DiscardHandler))
			server.EnableHTTP2 = isHTTP2
			server.StartTLS()
			defer server.Close()
			defer server.CloseClientConnections()
			client := server.Client()
			client.Timeout = 2 * testTimeout
			post := func(body io.Reader) (*http.Response, error) { return client.Post(server.URL, "text/plain", body) }
			test(t, post, func() error {
				select {
				case err := <-handled:
					return err
				case <-time.After(testTimeout):
					t.Fatal("the handler did not return")
					return nil
				}
			})
		})
	}
}

func TestServer_TimesOutAStalledBody(t *testing.T) {
	handle := func(_ http.ResponseWriter, r *http.Request) error {
		_, err := io.ReadAll(r.Body)
		return err
	}
	forEachProtocol(t, handle, func(t *testing.T, post func(io.Reader) (*http.Response, error), waitForHandler func() error) {
		body, writer := io.Pipe()
		defer writer.Close()
		go func() {
			response, err := post(io.MultiReader(strings.NewReader("{"), body))
			if err == nil {
				response.Body.Close()
			}
		}()
		err := waitForHandler()
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("reading the body returned %v, expected a timeout", err)
		}
	})
}

func TestServer_TimesOutAnUnreadResponse(t *testing.T) {
	handle := func(w http.ResponseWriter, _ *http.Request) error {
		_, err := w.Write(make([]byte, 64<<20))
		return err
	}
	forEachProtocol(t, handle, func(t *testing.T, post func(io.Reader) (*http.Response, error), waitForHandler func() error) {
		response, err := post(nil)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if waitForHandler() == nil {
			t.Error("writing the response succeeded, expected a timeout")
		}
	})
}

func TestServer_CallRunsLongerThanTheTimeout(t *testing.T) {
	handle := func(w http.ResponseWriter, r *http.Request) error {
		_, readErr := io.ReadAll(r.Body)
		_, progressErr := io.WriteString(w, "progress ")
		flushErr := http.NewResponseController(w).Flush()
		time.Sleep(2 * testTransferTimeout)
		_, resultErr := io.WriteString(w, "result")
		return errors.Join(readErr, progressErr, flushErr, resultErr, r.Context().Err())
	}
	forEachProtocol(t, handle, func(t *testing.T, post func(io.Reader) (*http.Response, error), waitForHandler func() error) {
		response, err := post(strings.NewReader("{}"))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		err = errors.Join(err, waitForHandler())
		if err != nil || string(body) != "progress result" {
			t.Errorf("got %q and %v", body, err)
		}
	})
}
