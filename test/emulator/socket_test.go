//go:build linux

package emulator_test

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/azshelter/azshelter/test/emulator"
)

func (s *socket) ping() error {
	return s.WriteControl(websocket.PingMessage, nil, time.Now().Add(testTimeout))
}

func TestStallSockets_BlocksBothDirections(t *testing.T) {
	c := startClient(t, emulator.Options{})
	s := c.openTerminal()
	pongCount := 0
	s.SetPongHandler(func(string) error {
		pongCount++
		return nil
	})
	assertNoError(t, s.ping())
	s.runCommand("(while sleep 0.01; do [[ -e go ]] && echo noise; done &)")
	s.readUntil("]$ ")
	assertEqual(t, pongCount, 1)

	c.StallSockets()
	assertNoError(t, s.ping())
	s.send("touch typed\n")
	c.openTerminal().runCommand("touch go")
	assertNoError(t, s.SetReadDeadline(time.Now().Add(300*time.Millisecond)))
	_, data, err := s.ReadMessage()
	if netErr, ok := errors.AsType[net.Error](err); !ok || !netErr.Timeout() {
		t.Fatalf("got %q, %v, expected a read timeout", data, err)
	}
	assertEqual(t, pongCount, 1)
	assertNotExist(t, c.Home()+"/typed")

	assertEqual(t, c.TerminalsOpen(), 2)
	assertNoError(t, s.Close())
	waitUntil(t, "the stalled terminal ends", func() bool { return c.TerminalsOpen() == 1 })
}

func TestKeepStalledShells_KeepsShellAfterDrop(t *testing.T) {
	c := startClient(t, emulator.Options{KeepStalledShells: true})
	s := c.openTerminal()
	shell := s.runForPID("echo $$")
	c.StallSockets()
	c.DropSockets()
	assertEqual(t, c.TerminalsOpen(), 1)
	assertEqual(t, c.openTerminal().runCommand(fmt.Sprint("kill -0 ", shell, "; echo $?")), "0")
	c.openTerminal().runCommand(fmt.Sprint("kill -HUP ", shell))
	waitUntil(t, "the terminal ends with its shell", func() bool { return c.TerminalsOpen() == 2 })
}

func TestReattach_KeepsShellState(t *testing.T) {
	c := startClient(t, emulator.Options{Reattach: true, DropCloseCode: websocket.CloseInternalServerErr})
	s := c.openTerminal()
	s.runCommand("kept=yes")
	c.DropSockets()
	assertEqual(t, s.readCloseCode(), websocket.CloseInternalServerErr)
	assertEqual(t, c.connect(s.url).runCommand("echo $kept"), "yes")
}

func TestFraming_PreservesEveryByte(t *testing.T) {
	var expected strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&expected, "%d€", i)
	}
	for name, options := range map[string]emulator.Options{
		"split":  {SplitFrames: true, Seed: 1},
		"merged": {MergeFrames: true, Seed: 2},
		"all options on a slow link": {
			SplitFrames: true, MergeFrames: true, BinaryFrames: true,
			RoundTrip: 10 * time.Millisecond, BytesPerSecond: 1 << 20,
		},
	} {
		t.Run(name, func(t *testing.T) {
			assertEqual(t, startClient(t, options).openTerminal().runCommand("printf %d€ {0..4999}"), expected.String())
		})
	}
}

func TestFraming_AppliesMessageTypeAndSize(t *testing.T) {
	for expected, binary := range map[int]bool{websocket.TextMessage: false, websocket.BinaryMessage: true} {
		s := startClient(t, emulator.Options{BinaryFrames: binary, MaxFrameBytes: 7}).openTerminal()
		kind, data, err := s.ReadMessage()
		assertNoError(t, err)
		assertEqual(t, kind, expected)
		assertEqual(t, string(data), "Welcome")
	}
}

func TestStatusBlocks_AreInsertedInOutput(t *testing.T) {
	s := startClient(t, emulator.Options{StatusBlocks: true}).openTerminal()
	assertContains(t, s.readUntil("ie_ue"), "ie_us")
}

func TestSocket_ClosesOnInvalidMessage(t *testing.T) {
	c := startClient(t, emulator.Options{MaxFrameBytes: 100, TextInputOnly: true})
	for code, message := range map[int]struct {
		kind int
		data string
	}{
		websocket.CloseMessageTooBig:           {websocket.TextMessage, strings.Repeat("x", 101)},
		websocket.CloseUnsupportedData:         {websocket.BinaryMessage, "x"},
		websocket.CloseInvalidFramePayloadData: {websocket.TextMessage, "\xff"},
	} {
		s := c.openTerminal()
		assertNoError(t, s.WriteMessage(message.kind, []byte(message.data)))
		assertEqual(t, s.readCloseCode(), code)
	}
}

// The next two tests assert only a lower bound on the duration, which machine load cannot violate.

func TestRoundTrip_DelaysRequestsAndSockets(t *testing.T) {
	const roundTrip = 100 * time.Millisecond
	c := startClient(t, emulator.Options{RoundTrip: roundTrip})
	s := c.openTerminal()
	s.readUntil("]$ ")
	assertMinDuration(t, roundTrip, func() { c.provisionConsole() })
	assertMinDuration(t, roundTrip, func() { s.runCommand("true") })
}

func TestBytesPerSecond_LimitsThroughput(t *testing.T) {
	s := startClient(t, emulator.Options{BytesPerSecond: 200_000}).openTerminal()
	s.readUntil("]$ ")
	assertMinDuration(t, 250*time.Millisecond, func() {
		assertEqual(t, len(s.runCommand("printf %050000d 0")), 50_000)
	})
}

func assertMinDuration(t *testing.T, minDuration time.Duration, action func()) {
	t.Helper()
	startTime := time.Now()
	action()
	if elapsed := time.Since(startTime); elapsed < minDuration {
		t.Errorf("took %v, expected at least %v", elapsed, minDuration)
	}
}
