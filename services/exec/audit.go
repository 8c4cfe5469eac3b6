package exec

import (
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/azshelter/azshelter/internal/audit"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/exec/internal/call"
)

const (
	serviceName = "exec"
	// startRecordDelay omits the start record of a short command, where it would be of no use.
	startRecordDelay = time.Second
)

// BuildAuditRecord implements [admission.AuditedService].
func (s *Service) BuildAuditRecord(request any) audit.Record {
	runRequest, _ := request.(*execv1.RunRequest)
	if first, isStream := request.(*execv1.StreamRequest); isStream {
		runRequest = first.GetStart()
	}
	return audit.Record{Service: serviceName, Command: runRequest.GetCommand(), Directory: runRequest.GetDirectory()}
}

// beginAudit logs the start of the command, and wraps streams to count their bytes. end adds the counts and the
// outcome to the audit record; response is nil if the call failed.
func (c *rpcCall) beginAudit(streams call.Streams) (_ call.Streams, end func(response *execv1.RunResponse)) {
	delay := startRecordDelay
	isStreaming := streams.Signals != nil
	if isStreaming || c.plan.Timeout > c.plan.Policy.DefaultTimeout() {
		delay = 0
	}
	stopStartRecord := c.admitted.LogStart(delay)

	stdin := &countingReader{reader: streams.Stdin}
	stdout := &countingWriter{writer: streams.Stdout}
	stderr := &countingWriter{writer: streams.Stderr}
	if streams.Stdin != nil {
		streams.Stdin = stdin
	}
	streams.Stdout = stdout
	streams.Stderr = stderr

	return streams, func(response *execv1.RunResponse) {
		stopStartRecord()
		record := &c.admitted.Record
		record.StdinBytes = stdin.byteCount.Load()
		record.StdoutBytes = stdout.byteCount.Load()
		record.StderrBytes = stderr.byteCount.Load()
		switch {
		case response.GetTimedOut():
			record.Outcome = audit.TimedOut
		case response.GetExceededLimit() != execv1.Limit_LIMIT_UNSPECIFIED:
			record.Outcome = audit.Killed
			record.Reason = strings.ToLower(response.GetExceededLimit().String())
		case response != nil:
			record.ExitCode = response.ExitCode
		}
	}
}

type countingReader struct {
	reader    io.Reader
	byteCount atomic.Int64
}

func (r *countingReader) Read(buffer []byte) (int, error) {
	n, err := r.reader.Read(buffer)
	r.byteCount.Add(int64(n))
	return n, err
}

type countingWriter struct {
	writer    io.Writer
	byteCount atomic.Int64
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.byteCount.Add(int64(len(data)))
	return w.writer.Write(data)
}
