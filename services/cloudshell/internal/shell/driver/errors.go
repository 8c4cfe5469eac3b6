package driver

import "errors"

var (
	// ErrConnectionLost is wrapped by every error after which a retry on a new terminal may succeed.
	ErrConnectionLost = errors.New("the terminal connection was lost")
	// ErrResponseTimeout means that the terminal is connected, but sent nothing within the response timeout.
	ErrResponseTimeout = errors.New("the shell did not respond")

	errClosed         = errors.New("the connection was closed")
	errMalformedFrame = errors.New("a response frame was malformed")
)

// Error is the code with which the driver rejected a request.
type Error string

// The error codes that the scripts send.
const (
	ErrDuplicateJob    Error = "duplicate-job"     // the job ID has already been claimed
	ErrStoreDeleted    Error = "store-deleted"     // the store was deleted while the driver was running
	ErrStoreUnwritable Error = "store-unwritable"  // a write to the store failed
	ErrSessionMissing  Error = "session-missing"   // hasState was set, but the session file does not exist
	ErrTooManyJobs     Error = "too-many-jobs"     // MAX_RUNNING_JOBS is reached
	ErrTooManySessions Error = "too-many-sessions" // MAX_SESSIONS is reached
	ErrPerlMissing     Error = "perl-missing"      // perl, which runs the output collector, is not installed
)

func (e Error) Error() string { return "the driver rejected the request: " + string(e) }
