package driver

import (
	"regexp"
	"strings"
	"time"
)

const (
	storeIDLength   = 6
	jobSuffixLength = 10

	// PageBytes is the maximum number of bytes of one stream in a response.
	PageBytes = 128 << 10
)

var jobIDPattern = regexp.MustCompile(`^[a-z2-7]{6}-[a-z2-7]{10}$`)

// JobID identifies a job. It starts with the store ID, so that any replica can distinguish a job that never existed
// from one whose container was replaced.
type JobID string

// IsValid reports whether id is well formed, and therefore safe to send to a driver.
func (id JobID) IsValid() bool { return jobIDPattern.MatchString(string(id)) }

// NewJobID returns a random ID for a job in this driver's store.
func (c *Conn) NewJobID() JobID { return JobID(c.storeID + "-" + newRandomID(jobSuffixLength)) }

// IsLocalJob reports whether id starts with this driver's store ID.
func (c *Conn) IsLocalJob(id JobID) bool { return strings.HasPrefix(string(id), c.storeID+"-") }

// State is the lifecycle state of a job.
type State string

// The states of a job.
const (
	Running State = "running"
	Ended   State = "ended"
	Lost    State = "lost"    // the job's processes exited without recording an exit code
	Removed State = "removed" // the job's output has been deleted
	Absent  State = "absent"  // the store has no record of the job
)

func (s State) isValid() bool {
	return s == Running || s == Ended || s == Lost || s == Removed || s == Absent
}

// Flag is a condition that the driver records for a job, in addition to its exit code.
type Flag string

// The flags, with the format of their values in brackets. The names are part of the store's format.
const (
	Saved           Flag = "saved"      // the job changed its session
	Unsaved         Flag = "unsaved"    // the session changes could not be saved
	PartlySaved     Flag = "partial"    // session changes after the last snapshot may be missing
	Oversize        Flag = "oversize"   // the changes would exceed MAX_SESSION_BYTES
	Unexported      Flag = "unexported" // a variable was too large to stay exported [name]
	NotLoaded       Flag = "refused"    // the command did not run, because its session failed to load [key, space, value]
	OutputTruncated Flag = "cut"        // an output write failed
	OutputLost      Flag = "lost"       // see OutputLoss [stream:first offset:last offset:bytes:errno]
	Directory       Flag = "directory"  // the job's initial working directory [path]
)

// Status is the state of a job when it was read.
type Status struct {
	State    State
	ExitCode int32
	Duration time.Duration
	// Flags has one value, which may be empty, for each occurrence of a flag.
	Flags map[Flag][]string
}

// Has reports whether the job has flag.
func (s Status) Has(flag Flag) bool { return len(s.Flags[flag]) > 0 }

// Stream is an index into JobSnapshot.Streams.
type Stream int

// The streams of a job.
const (
	Stdout Stream = iota
	Stderr
)

func (s Stream) String() string { return [...]string{"stdout", "stderr"}[s] }

// Page is a byte range of a stream whose size is Total.
type Page struct {
	TotalBytes int64
	Data       []byte
}

// JobSnapshot is a job's status, and one page of each stream that was read after the status.
type JobSnapshot struct {
	Status
	Streams [2]Page
	// Session is set only by PreparedJob.Wait, if the job changed its session.
	Session *SessionState
}

// MaxStreamBytes returns the size of the longer stream.
func (s JobSnapshot) MaxStreamBytes() int64 {
	return max(s.Streams[Stdout].TotalBytes, s.Streams[Stderr].TotalBytes)
}

// JobInfo is an entry in the result of Conn.List.
type JobInfo struct {
	Job JobID
	Status
	Age     time.Duration // the time since the job started
	Bytes   int64         // the total size of both streams
	Summary string        // the first maxSummaryRunes of the command
}
