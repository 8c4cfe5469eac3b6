// Package toolrunner runs az in the exec service's sandbox, as a job.
//
// A [Job] is one exec stream and one gateway session. The stream returns az's output, and tunnels az's only network
// access to the session. A job therefore ends when either service stops. Package jobs stores its state and output.
package toolrunner

import (
	"crypto/rand"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/azshelter/azshelter/internal/jobs"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/gateway"
)

const (
	jobIDPrefix      = "az-"
	instanceIDLength = 6
)

// Config contains the parameters of [New].
type Config struct {
	Exec    grpc.ClientConnInterface
	Gateway *gateway.Gateway
	Cloud   cloud.Cloud
	// OutputLimit is the maximum number of bytes of each stream in a result.
	OutputLimit int64
	// FinishedJobTTL is how long a finished job is retained, unless it is evicted earlier.
	FinishedJobTTL time.Duration
}

// Runner contains the state that all callers share.
type Runner struct {
	exec    execv1.ExecServiceClient
	gateway *gateway.Gateway
	cloud   cloud.Cloud
	store   *jobs.Store[*Job]
}

// New returns a Runner. It does not contact the exec service.
func New(config Config) *Runner {
	// The instance ID distinguishes a job that was lost in a restart from one that never existed.
	instanceID := strings.ToLower(rand.Text()[:instanceIDLength])
	return &Runner{
		exec:    execv1.NewExecServiceClient(config.Exec),
		gateway: config.Gateway,
		cloud:   config.Cloud,
		store: &jobs.Store[*Job]{
			IDPrefix:       jobIDPrefix + instanceID + "-",
			OutputLimit:    config.OutputLimit,
			FinishedJobTTL: config.FinishedJobTTL,
		},
	}
}

// CallerJobs runs one caller's jobs. It is safe for concurrent use.
type CallerJobs struct {
	runner  *Runner
	store   *jobs.CallerStore[*Job]
	account atomic.Pointer[cachedAccount]
}

// NewCallerJobs returns a CallerJobs without jobs, which must be closed.
func (r *Runner) NewCallerJobs() *CallerJobs {
	return &CallerJobs{runner: r, store: r.store.NewCallerStore()}
}

// Close kills the running jobs and deletes all jobs.
func (c *CallerJobs) Close() { c.store.Close() }

// DeleteExpired deletes the jobs that exceed FinishedJobTTL, and reports whether no job remains.
func (c *CallerJobs) DeleteExpired() (isEmpty bool) { return c.store.DeleteExpired() }

// IsJobID reports whether id has the prefix of this backend's job IDs.
func IsJobID(id string) bool { return strings.HasPrefix(id, jobIDPrefix) }
