package driver

import (
	"cmp"
	"context"
	"encoding/hex"
)

const (
	// defaultSession is the file name of the unnamed session. Other file names are the session name in hexadecimal.
	defaultSession = "default"

	// MaxSessionFileBytes allows for the keys of a session whose values total 1 MiB.
	MaxSessionFileBytes = 4 << 20

	// LostSessionData restores a session as blocked, with MissingStateKey as the
	// key that failed to load. See scripts/session.sh for the format.
	LostSessionData = "blocked\x00" + MissingStateKey + " \x00"
	// MissingStateKey is in the NotLoaded flag of a session restored from LostSessionData.
	MissingStateKey = "state"
)

// SessionState is the content of a session's file when it was read.
type SessionState struct {
	// Data is empty if the file does not exist, and is truncated one byte past MaxSessionFileBytes.
	Data []byte
	// SequenceNumber is higher for a state that was read later.
	SequenceNumber int64
}

// ListSessions returns the hexadecimal SHA-256 digest of each session's file, by session name.
func (c *Conn) ListSessions(ctx context.Context) (map[string]string, error) {
	return sendQuery(ctx, c, (*response).readSessionDigests, "sessions")
}

// InitialSessionDigests returns what ListSessions would have returned when the driver started, without a round trip.
func (c *Conn) InitialSessionDigests() map[string]string { return c.initialSessionDigests }

// ReadSession returns the current state of a session.
func (c *Conn) ReadSession(ctx context.Context, name string) (SessionState, error) {
	return sendQuery(ctx, c, (*response).readSessionState, "session", encodeSessionName(name))
}

// RestoreSession creates a session from data. It leaves an existing session unchanged.
func (c *Conn) RestoreSession(ctx context.Context, name string, data []byte) error {
	uploadID := c.NewJobID()
	remainder, err := c.uploadLeadingChunks(ctx, uploadID, Command{Stdin: data})
	if err != nil {
		return err
	}
	return c.sendCommand(ctx, "restore", uploadID, "", escapeField(string(remainder.Stdin)), encodeSessionName(name))
}

// UnblockSessions removes the entry that failed to load from each session that has rejected a command.
// It returns the resulting digests, as ListSessions does.
func (c *Conn) UnblockSessions(ctx context.Context) (map[string]string, error) {
	r, err := c.sendRequest(ctx, "unblock")
	if err != nil {
		return nil, err
	}
	driverErr := r.readError()
	digests, err := decodeResponse(c, r, (*response).readSessionDigests)
	return digests, cmp.Or(err, driverErr)
}

func encodeSessionName(name string) string {
	if name == "" {
		return defaultSession
	}
	return hex.EncodeToString([]byte(name))
}

func (r *response) readSessionState() SessionState {
	return SessionState{Data: r.readBytes(MaxSessionFileBytes + 1), SequenceNumber: r.sequenceNumber}
}

// readSessionDigests skips files whose names encode no session name.
func (r *response) readSessionDigests() map[string]string {
	digests := map[string]string{}
	for r.hasMoreFields() {
		file := r.readString()
		digest := r.readString()
		name, err := hex.DecodeString(file)
		if err == nil {
			digests[string(name)] = digest
		} else if file == defaultSession {
			digests[""] = digest
		}
	}
	return digests
}
