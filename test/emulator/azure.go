package emulator

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
)

// Azure is a running emulator. Its methods are safe for concurrent use.
type Azure struct {
	options   Options
	cloud     cloud
	dir       string
	user      principal
	tokens    *issuer
	resources *resourceStore
	caFile    string // the path of the PEM file with the CA certificate in roots
	roots     *x509.CertPool
	hosts     map[string]http.Handler

	clientProxy    string // the proxy address for clients, subject to the emulated latency and bandwidth
	containerProxy string // the proxy address for programs in Cloud Shell, without added latency
	fakeAzAddress  string // serves the fake az over plain HTTP, because bash cannot use TLS

	ctx        context.Context // cancelled by Close
	cancel     context.CancelFunc
	goroutines sync.WaitGroup

	containerMu          sync.Mutex // locked while a container is replaced or stopped
	container            atomic.Pointer[container]
	terminalsOpened      atomic.Int64
	isProviderRegistered atomic.Bool // whether Microsoft.CloudShell is registered

	mu       sync.Mutex // guards this group of fields, and orders cancel with goroutines.Add
	settings object     // nil until the user is onboarded
	requests []Request
	failures []Failure
	others   []*Azure

	socketsMu sync.Mutex // guards sockets
	sockets   map[*socket]struct{}
}

// Start starts an emulator, with its files in a new temporary directory.
func Start(options Options) (*Azure, error) {
	dir, err := os.MkdirTemp("", "azure-")
	if err != nil {
		return nil, fmt.Errorf("start emulator: %w", err)
	}
	options = options.withDefaults()
	tokens := &issuer{key: []byte(rand.Text()), lifetime: options.TokenLifetime}
	a := newAzure(options, dir, cliUser, tokens, newResourceStore(options.cloud().region, options.PageSize))
	for _, step := range []func() error{a.startProxies, a.installAz, a.replaceContainer, a.loginRealAz} {
		if err := step(); err != nil {
			return nil, errors.Join(fmt.Errorf("start emulator: %w", err), a.Close())
		}
	}
	return a, nil
}

func newAzure(options Options, dir string, user principal, tokens *issuer, resources *resourceStore) *Azure {
	a := &Azure{
		options:   options,
		cloud:     options.cloud(),
		dir:       dir,
		user:      user,
		tokens:    tokens,
		resources: resources,
		sockets:   map[*socket]struct{}{},
	}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	a.settings = a.buildInitialSettings()
	a.isProviderRegistered.Store(!options.ProviderNotRegistered)
	a.hosts = map[string]http.Handler{
		a.cloud.loginHost:            a.newEntraHandler(),
		a.cloud.armHost:              a.withFailures(a.newARMHandler()),
		a.cloud.graphHost:            a.newGraphHandler(),
		a.cloud.vaultHost():          http.HandlerFunc(a.serveVault),
		a.cloud.consoleHost(options): a.withFailures(http.HandlerFunc(a.serveRelay)),
	}
	return a
}

// Close closes every connection, kills every process that a shell started, and
// removes the emulator's directory.
func (a *Azure) Close() error {
	var failures []error
	for _, other := range a.listOtherUsers() {
		failures = append(failures, other.Close())
	}
	a.mu.Lock()
	a.cancel()
	a.mu.Unlock()

	a.containerMu.Lock()
	if c := a.container.Load(); c != nil {
		c.stop()
	}
	a.containerMu.Unlock()

	a.goroutines.Wait()
	return errors.Join(append(failures, removeTree(a.dir))...)
}

// Home returns the current container's HOME.
func (a *Azure) Home() string { return a.container.Load().home }

// TempDir returns the current container's TMPDIR.
func (a *Azure) TempDir() string { return a.container.Load().tmp }

// TerminalsOpened returns the total number of terminals that have been created.
func (a *Azure) TerminalsOpened() int { return int(a.terminalsOpened.Load()) }

// TerminalsOpen counts the terminals that have not ended, with or without a socket.
func (a *Azure) TerminalsOpen() int { return len(a.container.Load().listOpenTerminals()) }

// serve serves HTTP on listener until ctx is cancelled. Running handlers are counted in a.goroutines,
// so they may safely add to it while Close waits.
func (a *Azure) serve(ctx context.Context, listener net.Listener, handler http.Handler) {
	server := &http.Server{
		// Clients may disconnect during the TLS handshake, which would be logged.
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !a.tryAddGoroutine() {
				panic(http.ErrAbortHandler)
			}
			defer a.goroutines.Done()
			handler.ServeHTTP(w, r)
		}),
	}
	a.goroutines.Go(func() { _ = server.Serve(listener) })
	a.goroutines.Go(func() {
		<-ctx.Done()
		_ = server.Close()
	})
}

// serveLoopback calls serve on a free loopback port, and returns its address.
func (a *Azure) serveLoopback(ctx context.Context, handler http.Handler) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	a.serve(ctx, listener, handler)
	return listener.Addr().String(), nil
}

func (a *Azure) tryAddGoroutine() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ctx.Err() != nil {
		return false
	}
	a.goroutines.Add(1)
	return true
}
