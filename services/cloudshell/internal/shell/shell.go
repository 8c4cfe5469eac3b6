// Package shell runs one caller's jobs in Azure Cloud Shell.
//
// A [Shell] opens a terminal on first use and again after a disconnect, runs each command at most once, waits
// for jobs and reads their output, and closes the terminal when it is idle. Package console provides the
// terminal, and package driver the protocol that runs in it.
//
// Jobs and sessions are stored in Cloud Shell, so they remain available to a new Shell, in any replica.
package shell

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/console"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/timing"
)

// Config contains the parameters of [New].
type Config struct {
	Console *console.Client
	// GetOwner returns the Azure user whose token Console sends.
	GetOwner func(context.Context) (Owner, error)
	// SessionCopyQuota is from [NewSessionCopyQuota].
	SessionCopyQuota *semaphore.Weighted
	// OutputLimit is the maximum number of bytes of each stream in a result.
	OutputLimit int64
	Timing      timing.Timing
	Logger      *slog.Logger
}

// Shell is one caller's Cloud Shell. It is safe for concurrent use.
type Shell struct {
	console     *console.Client
	getOwner    func(context.Context) (Owner, error)
	outputLimit int64
	timing      timing.Timing
	logger      *slog.Logger
	clientID    string
	sessions    sessionCopies

	closeCtx   context.Context // cancelled by Close
	cancel     context.CancelFunc
	goroutines sync.WaitGroup

	// mu guards the fields below, and orders cancel with goroutines.Go. No blocking call is made while it is locked.
	mu sync.Mutex
	// conn is the connection for new requests, and pendingDial the attempt in progress to open one.
	conn        *connection
	pendingDial *dialAttempt
	// lastConn is the last connection that was opened, and lastDialErr the error of the last attempt.
	lastConn    *connection
	lastDialErr error
	// callCount is the number of calls in flight.
	callCount int
	// lastActiveTime is when a call or a running job was last observed.
	lastActiveTime time.Time
	// hasRunningJobs is true if a job was running at the last observation.
	hasRunningJobs bool
	readAhead      readAheadCache
}

var _ jobs.Backend = (*Shell)(nil)

// New returns a Shell, which must be closed. It does not connect.
func New(config Config) *Shell {
	s := &Shell{
		console:     config.Console,
		getOwner:    config.GetOwner,
		outputLimit: config.OutputLimit,
		timing:      config.Timing,
		logger:      config.Logger,
		clientID:    rand.Text(),
		sessions:    sessionCopies{serviceQuota: config.SessionCopyQuota, copies: map[sessionKey]sessionCopy{}},
	}
	s.closeCtx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Close interrupts all calls and closes the terminal. Jobs keep running.
func (s *Shell) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.goroutines.Wait()
	s.sessions.deleteCopies()
	s.console.CloseIdleConnections()
}

// runCall counts call as in flight, and runs it with a context that Close also cancels.
// It converts context errors and other untyped errors to typed errors.
func (s *Shell) runCall(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.closeCtx, cancel)()
	s.addCallCount(+1)
	defer s.addCallCount(-1)

	err := call(ctx)
	switch {
	case err == nil || errcode.GetCode(err) != errcode.Internal:
		return err
	case s.closeCtx.Err() != nil:
		return errcode.ErrStopping
	case ctx.Err() != nil:
		return errcode.FromContextError(ctx)
	}
	return errcode.Internal.Rejectf("azshelter failed: %v. Reconnect and try again.", err)
}

func (s *Shell) addCallCount(delta int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.callCount += delta
	s.lastActiveTime = time.Now()
}

func (s *Shell) markJobRunning() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hasRunningJobs = true
}
