//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"sync"
	"time"
)

// concurrentRequestCount exceeds maxReadinessBytes in package virtualnet.
const concurrentRequestCount = 200

// loopbackProbes use loopback as a project's test suite does. They must succeed in a build command.
var loopbackProbes = probeSet{
	"serve-itself": serveAndFetch,
	"serve":        serveUntilKilled,
}

// serveAndFetch listens on address, and sends concurrent requests to itself.
func serveAndFetch(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	go serveRemoteAddress(listener) //nolint:errcheck // If it fails, so do the requests.
	client := &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
	errs := make([]error, concurrentRequestCount)
	var requests sync.WaitGroup
	for i := range errs {
		requests.Go(func() { errs[i] = fetchRemoteAddress(client, "http://"+listener.Addr().String()) })
	}
	requests.Wait()
	return errors.Join(errs...)
}

// serveUntilKilled listens on an ephemeral port, and writes its address to addressFile.
func serveUntilKilled(addressFile string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	if err := os.WriteFile(addressFile, []byte(listener.Addr().String()), 0o644); err != nil {
		return err
	}
	return serveRemoteAddress(listener)
}

// serveRemoteAddress responds to each request with the client's address.
func serveRemoteAddress(listener net.Listener) error {
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) }))
}

// fetchRemoteAddress checks that url responds with a valid address.
func fetchRemoteAddress(client *http.Client, url string) error {
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return discardValue(netip.ParseAddrPort(string(body)))
}
