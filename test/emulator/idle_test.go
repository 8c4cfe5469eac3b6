//go:build linux

package emulator_test

import (
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/azshelter/azshelter/test/emulator"
)

// idleTimeout is long enough that activity occurs within it even on a loaded machine.
const idleTimeout = 3 * time.Second

func TestIdleTimeout_IsResetOnlyByConfiguredActivity(t *testing.T) {
	type testCase struct {
		name             string
		socket           *socket
		action           func(*socket)
		shouldResetTimer bool
	}
	var testCases []testCase
	addCase := func(name string, options emulator.Options, shouldResetTimer bool, action func(*socket)) {
		options.IdleTimeout = idleTimeout
		s := startClient(t, options).openTerminal()
		s.send("while sleep 0.1; do echo tick; done\n")
		testCases = append(testCases, testCase{name, s, action, shouldResetTimer})
	}
	ping := func(s *socket) { _ = s.ping() } // fails after the idle timeout has closed the terminal
	keepAlive := func(s *socket) { s.c.sendRequest("POST", s.console+"/keepAlive", "{}").assertStatus(200, "") }
	armKeepAlive := func(s *socket) {
		s.c.sendRequest("POST", s.c.arm+strings.Replace(consolePath, "?", "/keepAlive?", 1), "").assertStatus(200, "")
	}
	addCase("by default", emulator.Options{}, false, func(s *socket) {
		ping(s)
		keepAlive(s)
		armKeepAlive(s)
	})
	addCase("input", emulator.Options{}, true, func(s *socket) { s.send(" ") })
	addCase("output", emulator.Options{OutputIsActivity: true}, true, func(*socket) {})
	addCase("pings", emulator.Options{PingsAreActivity: true}, true, ping)
	addCase("keepAlive", emulator.Options{KeepAliveIsActivity: true}, true, keepAlive)
	addCase("ARM's keepAlive", emulator.Options{KeepAliveIsActivity: true}, true, armKeepAlive)

	startTime := time.Now()
	waitUntil(t, "the idle timeout has elapsed for all terminals", func() bool {
		for _, testCase := range testCases {
			testCase.action(testCase.socket)
		}
		time.Sleep(idleTimeout / 20)
		return time.Since(startTime) > idleTimeout*6/5 && testCases[0].socket.c.TerminalsOpen() == 0
	})
	for _, testCase := range testCases {
		if open := testCase.socket.c.TerminalsOpen() == 1; open != testCase.shouldResetTimer {
			t.Errorf("%s: terminal open is %v", testCase.name, open)
		}
	}
}

func TestIdleTimeout_ClosesTerminal(t *testing.T) {
	t.Parallel()
	c := startClient(t, emulator.Options{IdleTimeout: idleTimeout})
	s := c.openTerminal()
	assertEqual(t, s.readCloseCode(), websocket.CloseNormalClosure)
	assertEqual(t, c.provisionConsole(), s.console)
}

func TestContainer_IsReplacedWhenIdleOrExpired(t *testing.T) {
	t.Parallel()
	idle := startClient(t, emulator.Options{IdleTimeout: 50 * time.Millisecond, IdleReplacesContainer: true})
	tempDirectory := idle.TempDir()
	idle.sendRequest("POST", idle.provisionConsole()+terminalsPath, "{}").assertStatus(200, "")
	waitUntil(t, "the idle container is replaced", func() bool { return idle.TempDir() != tempDirectory })

	old := startClient(t, emulator.Options{ContainerLifetime: 50 * time.Millisecond})
	tempDirectory = old.TempDir()
	old.provisionConsole()
	waitUntil(t, "the expired container is replaced", func() bool { return old.TempDir() != tempDirectory })
}
