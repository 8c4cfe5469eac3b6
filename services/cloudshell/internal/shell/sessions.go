package shell

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/azshelter/azshelter/internal/panics"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/driver"
)

const (
	// maxCopyCount is well above the number of sessions that one container stores.
	maxCopyCount = 10_000
	// maxCallerCopyBytes limits the session copies of one caller.
	maxCallerCopyBytes = 4 << 20
	// maxServiceCopyBytes limits the session copies of all callers together.
	maxServiceCopyBytes = 64 << 20
)

// NewSessionCopyQuota returns the quota, in bytes, that all Shells of a service share.
func NewSessionCopyQuota() *semaphore.Weighted { return semaphore.NewWeighted(maxServiceCopyBytes) }

// sessionCopies stores a copy of each of one caller's sessions, to restore it in a
// new container. It is safe for concurrent use.
type sessionCopies struct {
	serviceQuota *semaphore.Weighted

	mu        sync.Mutex
	copies    map[sessionKey]sessionCopy
	byteCount int
}

// sessionKey includes the Azure identity, because one caller can switch to
// another user or tenant, whose console must not receive this state.
type sessionKey struct {
	owner Owner
	name  string
}

// Owner identifies the Azure user to whom a console belongs.
type Owner struct{ TenantID, ObjectID string }

type sessionCopy struct {
	// data is nil if the state exceeded a quota. The session is then restored as blocked.
	data           []byte
	digest         string
	sequenceNumber int64
	copyTime       time.Time
	// restoreNotice is set from a restore until a result has reported it.
	restoreNotice string
}

func (s *sessionCopies) getCopy(key sessionKey) (_ sessionCopy, exists bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry, exists := s.copies[key]
	return entry, exists
}

// storeCopy ignores a state that is absent, or older than the stored one.
func (s *sessionCopies) storeCopy(key sessionKey, state *driver.SessionState) {
	if state == nil || len(state.Data) == 0 {
		return
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(state.Data))
	s.mu.Lock()
	defer s.mu.Unlock()
	entry, exists := s.copies[key]
	if entry.sequenceNumber > state.SequenceNumber || !exists && len(s.copies) >= maxCopyCount {
		return
	}
	s.serviceQuota.Release(int64(len(entry.data)))
	s.byteCount -= len(entry.data)
	entry = sessionCopy{
		digest:         digest,
		sequenceNumber: state.SequenceNumber,
		copyTime:       time.Now(),
		restoreNotice:  entry.restoreNotice,
	}
	size := len(state.Data)
	isWithinCallerLimits := size <= driver.MaxSessionFileBytes && s.byteCount+size <= maxCallerCopyBytes
	if isWithinCallerLimits && s.serviceQuota.TryAcquire(int64(size)) {
		entry.data = state.Data
		s.byteCount += size
	}
	s.copies[key] = entry
}

func (s *sessionCopies) hasCopies() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.copies) > 0
}

// deleteCopies deletes all copies and releases their bytes to serviceQuota.
func (s *sessionCopies) deleteCopies() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serviceQuota.Release(int64(s.byteCount))
	s.byteCount = 0
	clear(s.copies)
}

// swapRestoreNotice sets the restoreNotice of an existing copy, and returns the previous one.
func (s *sessionCopies) swapRestoreNotice(key sessionKey, notice string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry, exists := s.copies[key]
	previous := entry.restoreNotice
	if exists {
		entry.restoreNotice = notice
		s.copies[key] = entry
	}
	return previous
}

// syncFromDriver copies the sessions whose digest has changed. A session can be saved without this Shell
// receiving its state: before a restart, through another replica, or by a job that finishes after its call.
func (s *sessionCopies) syncFromDriver(ctx context.Context, conn *connection) error {
	digests, err := conn.ListSessions(ctx)
	if err != nil {
		return err
	}
	return s.copyChangedSessions(ctx, conn, digests)
}

// copyChangedSessions reads and stores each session whose copy does not match its entry in digests.
func (s *sessionCopies) copyChangedSessions(ctx context.Context, conn *connection, digests map[string]string) error {
	var group errgroup.Group
	group.SetLimit(maxConcurrentReads)
	for name, digest := range digests {
		key := sessionKey{conn.owner, name}
		entry, _ := s.getCopy(key)
		if entry.digest == digest {
			continue
		}
		group.Go(func() (err error) {
			defer panics.Recover(slog.Default(), &err)
			state, err := conn.ReadSession(ctx, name)
			s.storeCopy(key, &state)
			return err
		})
	}
	return group.Wait()
}

// restoreSession recreates a session that the container lacks, and returns the notice for the caller.
func (s *sessionCopies) restoreSession(ctx context.Context, conn *connection, key sessionKey) (notice string, err error) {
	entry, _ := s.getCopy(key)
	if entry.data == nil {
		return "", conn.RestoreSession(ctx, key.name, []byte(driver.LostSessionData))
	}
	notice = fmt.Sprintf("The Cloud Shell container was replaced, or its temporary files deleted. "+
		"The session's state was restored from a copy made at %s. Background processes, and files outside a mounted "+
		"home directory, may no longer exist.", entry.copyTime.UTC().Format(time.RFC3339))
	// Stored first, because the connection can fail after the driver has restored the session.
	s.swapRestoreNotice(key, notice)
	return notice, conn.RestoreSession(ctx, key.name, entry.data)
}
