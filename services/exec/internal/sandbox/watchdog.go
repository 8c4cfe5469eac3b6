//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/sandbox/procfs"
)

const (
	sampleInterval = 50 * time.Millisecond
	// Threads also consume PIDs, so a call may have at most Limits.ProcessCount * threadsPerProcess of them.
	threadsPerProcess = 16
	// A call is killed after maxFailedSampleCount consecutive incomplete samples. A single failure can be transient,
	// as during execve or a burst of connections.
	maxFailedSampleCount = 4
)

// All watchdogs sample on the same ticks, so that one scan of /proc serves every call.
var (
	sharedProcessTable procfs.ProcessTable
	firstTickTime      = time.Now()
)

func getCurrentTick() int64 { return int64(time.Since(firstTickTime) / sampleInterval) }

func getNextTickDelay() time.Duration {
	return sampleInterval - time.Since(firstTickTime)%sampleInterval
}

// watchdog samples the resource usage of a call, and kills it when it exceeds Limits. A restricted pod cannot create
// cgroups, and rlimits apply per process or per user, not per call.
type watchdog struct {
	group  *group
	cancel func(cause error)

	mu                sync.Mutex  // guards the fields below, and is locked during a sample
	timer             *time.Timer // nil once stopped
	failedSampleCount int
}

// startWatchdog only starts a timer, so a call that is shorter than sampleInterval is never sampled.
func startWatchdog(group *group, cancel func(error)) *watchdog {
	w := &watchdog{group: group, cancel: cancel}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(sampleInterval, w.sampleUsage)
	return w
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	w.timer = nil
}

func (w *watchdog) sampleUsage() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer == nil {
		return
	}
	limit, err := w.findExceededLimit()
	if err != nil {
		w.failedSampleCount++
	} else {
		w.failedSampleCount = 0
	}
	switch {
	case limit != "":
		w.killCall(LimitError{limit})
	case w.failedSampleCount >= maxFailedSampleCount:
		w.killCall(MeasurementError{err})
	}
	w.timer.Reset(getNextTickDelay())
}

func (w *watchdog) killCall(cause error) {
	w.cancel(cause)
	w.group.Signal(unix.SIGKILL)
}

// findExceededLimit returns a limit that the call exceeds, or "". An error means that the sample is incomplete; a
// partial sample can still prove that a limit is exceeded.
func (w *watchdog) findExceededLimit() (Limit, error) {
	limits := w.group.launcher.sandbox.limits
	snapshot, sampleErr := sharedProcessTable.GetSnapshot(getCurrentTick())
	var processCount, threadCount, residentKiB int64
	var liveThreadIDs []int
	for _, pid := range w.group.listPIDs(snapshot) {
		threadID, status, err := procfs.FindLiveThread(pid)
		sampleErr = cmp.Or(sampleErr, err)
		state := status.Field("State")
		if state == "" {
			continue
		}
		isZombieChild := state == "Z" && int(status.IntField("PPid")) == os.Getpid()
		if isZombieChild && w.reapOrphan(pid) {
			continue
		}
		liveThreadIDs = append(liveThreadIDs, threadID)
		processCount++
		threadCount += status.IntField("Threads")
		residentKiB += status.IntField("RssAnon") + status.IntField("RssShmem") + status.IntField("VmSwap")
		if processCount > int64(limits.ProcessCount) || threadCount > int64(limits.ProcessCount)*threadsPerProcess {
			return LimitProcesses, nil
		}
	}
	// The resident size is only an upper bound, because it counts a shared page once for each process.
	if residentKiB<<10 > limits.MemoryBytes {
		proportionalBytes, err := measureProportionalMemory(liveThreadIDs)
		if proportionalBytes > limits.MemoryBytes {
			return LimitMemory, nil
		}
		sampleErr = cmp.Or(sampleErr, err)
	}
	isOverLimit, err := w.group.disk.isOverLimit(liveThreadIDs)
	if isOverLimit {
		return LimitDisk, nil
	}
	return "", cmp.Or(sampleErr, err)
}

// measureProportionalMemory sums the proportional set sizes, which count a shared page once. It is slow.
func measureProportionalMemory(threadIDs []int) (bytes int64, err error) {
	for _, threadID := range threadIDs {
		rollup, readErr := procfs.ReadFile(threadID, "smaps_rollup")
		err = cmp.Or(err, readErr)
		bytes += (rollup.IntField("Pss_Anon") + rollup.IntField("Pss_Shmem") + rollup.IntField("SwapPss")) << 10
	}
	return bytes, err
}

// reapOrphan reaps the zombie pid, unless it is in awaitedPIDs.
func (w *watchdog) reapOrphan(pid int) (isReaped bool) {
	w.group.mu.Lock()
	defer w.group.mu.Unlock()
	if w.group.awaitedPIDs[pid] {
		return false
	}
	_, reapedPID := w.group.disk.reapProcess(pid, unix.WNOHANG|unix.WALL)
	return reapedPID == pid
}
