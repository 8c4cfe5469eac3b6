package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/azshelter/azshelter/services/exec/internal/process"
)

// newOfflineProxy returns a proxy whose resolver maps inside.example to loopback and fails for any other name.
func newOfflineProxy(upstream *url.URL, allowed ...string) *Proxy {
	p := New(allowed)
	p.selectUpstream = http.ProxyURL(upstream)
	p.lookupIP = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		if host != "inside.example" {
			return nil, errors.New("no such host")
		}
		return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
	}
	return p
}

// sendRequest writes request to p unparsed, and returns everything that p writes back.
func sendRequest(t *testing.T, p *Proxy, request string) string {
	t.Helper()
	client, server := net.Pipe()
	defer client.Close()
	go p.Serve(t.Context(), server)
	_ = client.SetDeadline(time.Now().Add(time.Minute))
	go func() { _, _ = io.WriteString(client, request) }()
	response, err := io.ReadAll(client)
	if err != nil {
		t.Fatal(err)
	}
	return string(response)
}

func assertContains(t *testing.T, response string, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		if !strings.Contains(response, substring) {
			t.Errorf("expected %q in %q", substring, response)
		}
	}
}

func TestServe_ChecksResolvedAddress(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "served ", r.URL.Path)
	}))
	defer server.Close()
	address := server.Listener.Addr().String()
	name := strings.Replace(address, "127.0.0.1", "inside.example", 1)
	for _, request := range []string{
		"CONNECT " + name + " HTTP/1.1\r\n\r\nGET /page HTTP/1.0\r\n\r\n",
		"GET http://" + name + "/page HTTP/1.1\r\nHost: " + name + "\r\n\r\n",
	} {
		assertContains(t, sendRequest(t, newOfflineProxy(nil, name, address), request), " 200 ", "served /page")
		for action, p := range map[process.Action]*Proxy{
			process.ConnectPrivateAddress: newOfflineProxy(nil, name),
			process.ConnectHost:           newOfflineProxy(nil, address),
		} {
			assertContains(t, sendRequest(t, p, request), " 403 ", "denied a connection to "+name)
			if got := p.Denials(); len(got) != 1 || got[0].Action != action {
				t.Errorf("expected one denial with Action %d, got %v", action, got)
			}
		}
	}
}

func TestServe_SendsOnlyAllowedRequestsUpstream(t *testing.T) {
	upstreamRequests := make(chan string, 16)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		upstreamRequests <- r.Method + " " + r.RequestURI + " " + r.Header.Get("Proxy-Authorization")
		if r.Host == "banned.example:443" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\nupstream body")
			conn.Close()
		}
	}))
	defer server.Close()
	upstream := &url.URL{Scheme: "http", Host: server.Listener.Addr().String(), User: url.UserPassword("user", "word")}
	p := newOfflineProxy(upstream, "code.example", "code.example:80", "banned.example", "inside.example")

	assertContains(t, sendRequest(t, p, "CONNECT code.example:443 HTTP/1.1\r\n\r\n"), "200 Connected", "upstream body")
	pipelined := "GET http://code.example/a HTTP/1.1\r\nHost: other.example\r\n\r\nGET http://other.example/ HTTP/1.1\r\n\r\n"
	assertContains(t, sendRequest(t, p, pipelined), "upstream body")
	assertContains(t, sendRequest(t, p, "CONNECT other.example:443 HTTP/1.1\r\n\r\n"), " 403 ")
	assertContains(t, sendRequest(t, p, "CONNECT inside.example:443 HTTP/1.1\r\n\r\n"), " 403 ", "inside.example at 127.0.0.1")
	assertContains(t, sendRequest(t, p, "CONNECT banned.example:443 HTTP/1.1\r\n\r\n"),
		" 502 ", "banned.example: upstream proxy: CONNECT returned status 403")
	for _, request := range []string{"CONNECT code.example:443", "GET http://code.example/a", "CONNECT banned.example:443"} {
		if len(upstreamRequests) == 0 {
			t.Fatalf("the upstream proxy did not receive %s", request)
		}
		assertContains(t, <-upstreamRequests, request+" Basic dXNlcjp3b3Jk")
	}
	if len(upstreamRequests) > 0 {
		t.Errorf("the upstream proxy also received %s", <-upstreamRequests)
	}
}

func TestServe_ReturnsErrorForInvalidRequest(t *testing.T) {
	for _, request := range []string{
		"SSH-2.0-client\r\n",
		"GET /page HTTP/1.1\r\nHost: code.example\r\n\r\n",
		"GET ftp://code.example/ HTTP/1.1\r\n\r\n",
		"CONNECT code.example:0 HTTP/1.1\r\n\r\n",
		"CONNECT code.example:443 HTTP/1.1\r\nLong: " + strings.Repeat("x", maxHeaderBytes) + "\r\n\r\n",
	} {
		assertContains(t, sendRequest(t, newOfflineProxy(nil, "code.example"), request), " 400 ", "This ")
	}
	assertContains(t, sendRequest(t, newOfflineProxy(nil, "code.example"), "CONNECT code.example:443 HTTP/1.1\r\n\r\n"),
		" 502 ", "DNS lookup failed")
}
