//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/landlock"
)

// Each idle launcher occupies two threads and a descriptor.
const (
	maxIdleLauncherCount      = 8
	maxTotalIdleLauncherCount = 256
)

var totalIdleLauncherCount atomic.Int64 // across all sandboxes

// Sandbox starts processes under one set of rules.
type Sandbox struct {
	rules  Rules
	limits Limits
	abi    int
	// hasUnaccountedWrites is set if a writable directory is on a file system such as tmpfs; see isUnaccounted.
	hasUnaccountedWrites bool

	mu            sync.Mutex        // guards the fields below
	ruleset       *landlock.Ruleset // nil once closed
	idleLaunchers []*launcher
}

// New prepares a sandbox for abi, the result of Probe. Landlock binds each rule to the inode that its path refers to
// now, so a file that is replaced later is not granted.
func New(rules Rules, limits Limits, abi int) (*Sandbox, error) {
	ruleset, err := landlock.NewRuleset(abi)
	if err != nil {
		return nil, err
	}
	readAccess := landlock.Read
	if rules.Build {
		readAccess |= landlock.Execute
	}
	writeAccess := readAccess | landlock.Write
	if rules.Guard != nil {
		writeAccess = readAccess
	}
	for _, grant := range []struct {
		paths  paths.Set
		access landlock.Access
	}{
		{process.Devices, landlock.Read | landlock.Write},
		{rules.Read, readAccess},
		{rules.Write, writeAccess},
		{rules.Execute, readAccess | landlock.Execute},
	} {
		for _, path := range grant.paths {
			if err := ruleset.AllowExcept(path, grant.access, rules.Denied); err != nil {
				ruleset.Close()
				return nil, err
			}
		}
	}
	return &Sandbox{
		rules:                rules,
		limits:               limits,
		abi:                  abi,
		ruleset:              ruleset,
		hasUnaccountedWrites: slices.ContainsFunc(rules.Write, isUnaccounted),
	}, nil
}

// Open returns the group for one call. If its processes exceed a limit or cannot be measured, the group calls cancel
// with a LimitError or a MeasurementError and kills them. proxy must be nil unless Rules.Proxied is set.
func (s *Sandbox) Open(cancel func(error), proxy Proxy) (process.Group, error) {
	l, err := s.acquireLauncher()
	if err != nil {
		return nil, err
	}
	return l.openGroup(cancel, proxy), nil
}

// Close closes the ruleset and the idle launchers. Open groups keep working until their own Close.
func (s *Sandbox) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.idleLaunchers {
		l.close()
	}
	totalIdleLauncherCount.Add(-int64(len(s.idleLaunchers)))
	s.ruleset.Close()
	s.idleLaunchers = nil
	s.ruleset = nil
}

// acquireLauncher returns an idle launcher, or starts a new one.
func (s *Sandbox) acquireLauncher() (*launcher, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ruleset == nil {
		return nil, errors.New("the sandbox is closed")
	}
	if len(s.idleLaunchers) == 0 {
		return newLauncher(s)
	}
	totalIdleLauncherCount.Add(-1)
	l := s.idleLaunchers[len(s.idleLaunchers)-1]
	s.idleLaunchers = s.idleLaunchers[:len(s.idleLaunchers)-1]
	return l, nil
}

// releaseLauncher returns l, whose processes have all exited, to the pool. It closes l if the pool is full.
func (s *Sandbox) releaseLauncher(l *launcher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	isPoolFull := len(s.idleLaunchers) == maxIdleLauncherCount || totalIdleLauncherCount.Load() >= maxTotalIdleLauncherCount
	if s.ruleset == nil || isPoolFull {
		l.close()
		return
	}
	totalIdleLauncherCount.Add(1)
	s.idleLaunchers = append(s.idleLaunchers, l)
}
