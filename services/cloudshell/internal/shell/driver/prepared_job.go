package driver

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
)

const (
	// A longer request is uploaded in chunks, so that other requests can be interleaved with it.
	maxChunkBytes   = 128 << 10
	maxSummaryRunes = 200
)

// Command is the input of a job.
type Command struct {
	Script     string
	Stdin      []byte
	PowerShell bool
	Session    string
}

// PreparedJob is a job that is ready to start on one connection. The caller must call Release.
type PreparedJob struct {
	conn          *Conn
	id            JobID
	lastChunk     Command
	summary       string
	pageLength    int64
	exitTag       string
	exitResponses <-chan *response
	// Release unregisters the response that the job sends when it exits.
	Release func()
}

// Prepare uploads all but the last chunk of command, and runs nothing. The result of PreparedJob.Wait contains up to
// pageLength bytes of each stream.
func (c *Conn) Prepare(ctx context.Context, id JobID, command Command, pageLength int64) (*PreparedJob, error) {
	summary := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%.*s", maxSummaryRunes, command.Script))
	lastChunk, err := c.uploadLeadingChunks(ctx, id, command)
	if err != nil {
		return nil, err
	}
	job := &PreparedJob{conn: c, id: id, lastChunk: lastChunk, summary: summary, pageLength: pageLength, exitTag: c.newTag()}
	job.exitResponses, job.Release = c.registerResponse(job.exitTag)
	return job, nil
}

// uploadLeadingChunks returns the remainder of command, which fits in one request.
func (c *Conn) uploadLeadingChunks(ctx context.Context, id JobID, command Command) (Command, error) {
	for len(command.Script)+len(command.Stdin) > maxChunkBytes {
		script := command.Script[:min(maxChunkBytes, len(command.Script))]
		stdin := command.Stdin[:min(maxChunkBytes-len(script), len(command.Stdin))]
		if err := c.sendCommand(ctx, "upload", id, escapeField(script), escapeField(string(stdin))); err != nil {
			return Command{}, err
		}
		command.Script = command.Script[len(script):]
		command.Stdin = command.Stdin[len(stdin):]
	}
	return command, nil
}

// Start returns once the job exists. If several drivers start the same ID, one succeeds and the others return
// ErrDuplicateJob. If hasState is true and the session file does not exist, Start returns ErrSessionMissing.
func (j *PreparedJob) Start(ctx context.Context, hasState bool) error {
	shell := "bash"
	if j.lastChunk.PowerShell {
		shell = "pwsh"
	}
	return j.conn.sendCommand(ctx, "start", j.id, escapeField(j.lastChunk.Script), escapeField(string(j.lastChunk.Stdin)),
		encodeSessionName(j.lastChunk.Session), hasState, shell, j.summary, j.exitTag, j.pageLength)
}

// Wait returns the snapshot that the job sends when it exits.
func (j *PreparedJob) Wait(ctx context.Context) (JobSnapshot, error) {
	select {
	case r := <-j.exitResponses:
		return decodeResponse(j.conn, r, j.readResult)
	case <-j.conn.Done():
		return JobSnapshot{}, j.conn.Err()
	case <-ctx.Done():
		return JobSnapshot{}, ctx.Err()
	}
}

func (j *PreparedJob) readResult(r *response) JobSnapshot {
	snapshot := r.readSnapshot(0, j.pageLength)
	if r.hasMoreFields() {
		snapshot.Session = new(r.readSessionState())
	}
	return snapshot
}

// escapeField encodes arbitrary bytes as one request field of printable ASCII, which `printf %b` decodes.
func escapeField(text string) string {
	const hexDigits = "0123456789abcdef"
	var field strings.Builder
	for i := range len(text) {
		b := text[i]
		switch {
		case b == '\n':
			field.WriteString(`\n`)
		case b < ' ' || b > '~' || b == '|' || b == '\\':
			field.Write([]byte{'\\', 'x', hexDigits[b>>4], hexDigits[b&15]})
		default:
			field.WriteByte(b)
		}
	}
	return field.String()
}
