package shell

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/driver"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/timing"
)

// maxFinishedJobBytes limits the disk space that the output of finished jobs uses in Cloud Shell.
const maxFinishedJobBytes = 1 << 30

// runMaintenance refreshes tokens, copies sessions and deletes expired jobs, until conn is lost or idle or the Shell
// is closed. It sends no input to an unused terminal, which would keep it in the tenant's concurrent-user quota.
func (s *Shell) runMaintenance(conn *connection) {
	ticker := time.NewTicker(s.timing.MaintenanceInterval)
	defer ticker.Stop()
	var lastCheckTime, lastKeepAliveTime time.Time
	for {
		select {
		case <-ticker.C:
		case <-conn.Done():
			return
		case <-s.closeCtx.Done():
			return
		}

		isInUse, isIdle := s.detachIfIdle(conn, lastCheckTime)
		if isIdle {
			// Jobs that MinJobRetention protected at the last check can be deleted now.
			s.checkJobs(s.closeCtx, conn)
			return
		}
		conn.terminal.RefreshToken(s.closeCtx)
		if !isInUse {
			continue
		}
		lastCheckTime = time.Now()
		// An error means that conn is lost. The next connection copies the sessions.
		_ = s.sessions.syncFromDriver(s.closeCtx, conn)
		hasRunningJobs := s.checkJobs(s.closeCtx, conn)
		if hasRunningJobs && time.Since(lastKeepAliveTime) > s.timing.KeepAliveInterval {
			lastKeepAliveTime = time.Now()
			if err := conn.terminal.KeepAlive(s.closeCtx); err != nil {
				s.logger.Debug("Cloud Shell keep-alive request failed", "error", errcode.Message(err))
			}
		}
	}
}

// detachIfIdle reports whether the Shell has been in use since lastCheckTime, and whether it has been unused for
// IdleTimeout. In the second case, new calls no longer use conn.
func (s *Shell) detachIfIdle(conn *connection, lastCheckTime time.Time) (isInUse, isIdle bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	isInUse = s.callCount > 0 || s.hasRunningJobs || s.lastActiveTime.After(lastCheckTime)
	isIdle = !isInUse && time.Since(s.lastActiveTime) > s.timing.IdleTimeout
	if isIdle && s.conn == conn {
		s.conn = nil
		conn.isClosedAsIdle = true
	}
	return isInUse, isIdle
}

// checkJobs deletes expired jobs and reports whether any job is running.
// Its list request is also the terminal input that resets Cloud Shell's idle timer.
func (s *Shell) checkJobs(ctx context.Context, conn *connection) (hasRunningJobs bool) {
	requestTime := time.Now()
	infos, err := conn.List(ctx)
	if err != nil {
		return false
	}
	hasRunningJobs = slices.ContainsFunc(infos, func(info driver.JobInfo) bool { return info.State == driver.Running })

	s.mu.Lock()
	if hasRunningJobs {
		s.hasRunningJobs = true
		s.lastActiveTime = time.Now()
	} else if s.callCount == 0 && s.lastActiveTime.Before(requestTime) {
		// A call that overlapped the request could have started a job that infos lacks.
		s.hasRunningJobs = false
	}
	s.mu.Unlock()

	if expired := findExpiredJobs(infos, s.timing); len(expired) > 0 {
		// On failure, the next check retries.
		_ = conn.Remove(ctx, expired)
	}
	return hasRunningJobs
}

// findExpiredJobs returns the finished jobs that exceed MaxJobRetention, or that exceed the count or size limit
// together with newer ones. It returns none that finished within MinJobRetention. It reorders infos.
func findExpiredJobs(infos []driver.JobInfo, timings timing.Timing) []driver.JobID {
	getTimeSinceExit := func(info driver.JobInfo) time.Duration { return info.Age - info.Duration }
	slices.SortFunc(infos, func(a, b driver.JobInfo) int { return cmp.Compare(getTimeSinceExit(a), getTimeSinceExit(b)) })

	var (
		expired       []driver.JobID
		retainedCount int
		retainedBytes int64
	)
	for _, info := range infos {
		if info.State == driver.Running {
			continue
		}
		timeSinceExit := getTimeSinceExit(info)
		isWithinLimits := retainedCount < jobs.MaxFinishedCount &&
			retainedBytes+info.Bytes <= maxFinishedJobBytes &&
			timeSinceExit <= timings.MaxJobRetention
		if isWithinLimits || timeSinceExit < timings.MinJobRetention {
			retainedCount++
			retainedBytes += info.Bytes
		} else {
			expired = append(expired, info.Job)
		}
	}
	return expired
}
