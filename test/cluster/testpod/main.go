//go:build linux

// Command testpod runs in a pod next to the release under test. It runs the Azure emulator and a
// trace collector, and proxies the test's connections into the cluster network.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/azshelter/azshelter/test/emulator"
)

func main() {
	azure, err := emulator.Start(emulator.Options{})
	if err != nil {
		log.Fatal(err)
	}
	env := map[string]string{}
	for _, variable := range azure.Env() {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	options := policy.TokenRequestOptions{Scopes: []string{"https://management.core.windows.net//.default"}}
	token, err := azure.Credential().GetToken(context.Background(), options)
	if err != nil {
		log.Fatal(err)
	}
	traces := &collector{}
	control := http.NewServeMux()
	control.HandleFunc("GET /ca", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, env["SSL_CERT_FILE"])
	})
	control.HandleFunc("GET /token", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, token.Token) })
	control.HandleFunc("GET /traces/{id}", traces.handleGetTrace)

	// A pod's loopback address is reachable only through kubectl port-forward.
	go serveOrExit("127.0.0.1:9000", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			serveTunnel(w, r.Host, nil)
		} else {
			control.ServeHTTP(w, r)
		}
	})
	go serveOrExit(":4318", traces.handleExport)
	serveOrExit(":3128", func(w http.ResponseWriter, r *http.Request) {
		serveTunnel(w, strings.TrimPrefix(env["HTTPS_PROXY"], "http://"), r)
	})
}

func serveOrExit(address string, handler http.HandlerFunc) {
	log.Fatal(http.ListenAndServe(address, handler))
}

// serveTunnel connects the client to address and copies bytes in both directions. If address is itself a proxy,
// proxyRequest is the client's CONNECT request, which is forwarded for that proxy to respond to.
func serveTunnel(w http.ResponseWriter, address string, proxyRequest *http.Request) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	if proxyRequest != nil {
		fmt.Fprintf(server, "%s %s HTTP/1.1\r\nHost: %[2]s\r\n\r\n", proxyRequest.Method, proxyRequest.Host)
	} else {
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	}
	go func() {
		_, _ = io.Copy(client, server)
		_ = client.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(server, client)
	// Closing with unread bytes would send a TCP reset, which terminates kubectl port-forward.
	_, _ = io.Copy(io.Discard, client)
}
