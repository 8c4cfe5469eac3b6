package sandbox

// Limits is the maximum combined resource usage of the processes of one call.
type Limits struct {
	ProcessCount int
	MemoryBytes  int64
	DiskBytes    int64
}

// Limit identifies a resource limit of a call. The zero value means none.
type Limit string

// The resource limits. The caller of this package enforces LimitOutput.
const (
	LimitProcesses Limit = "processes"
	LimitMemory    Limit = "memory"
	LimitDisk      Limit = "disk"
	LimitOutput    Limit = "output"
)

// LimitError reports that a call was killed because it exceeded Limit.
type LimitError struct{ Limit Limit }

func (e LimitError) Error() string { return "exceeded the " + string(e.Limit) + " limit" }

// MeasurementError reports that a call was killed because its resource usage could not be measured, so its limits
// could not be enforced.
type MeasurementError struct{ Cause error }

func (e MeasurementError) Error() string { return "cannot measure resource usage: " + e.Cause.Error() }
