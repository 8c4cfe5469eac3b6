package shell

import "time"

// consoleIdleTimeout is the time without a terminal after which Cloud Shell stops the container and its jobs.
const consoleIdleTimeout = 20 * time.Minute

// IsConnected reports whether a terminal is open or being opened, in which case a call provisions no console.
func (s *Shell) IsConnected() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.isConnectedLocked()
}

func (s *Shell) isConnectedLocked() bool {
	return s.pendingDial != nil || s.conn != nil && s.conn.Err() == nil
}

// ReleaseIdle reports whether the Shell has no terminal and no running job that requires one.
// If so, it frees the read-ahead cache.
func (s *Shell) ReleaseIdle() (isIdle bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isConnectedLocked() || s.hasRunningJobs && time.Since(s.lastActiveTime) < consoleIdleTimeout {
		return false
	}
	s.readAhead = readAheadCache{}
	return true
}

// HasSessionState reports whether the Shell has session copies, which closing it would delete.
func (s *Shell) HasSessionState() bool { return s.sessions.hasCopies() }
