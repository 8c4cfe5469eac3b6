package audit

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/azshelter/azshelter/internal/telemetry"
	"github.com/azshelter/azshelter/internal/textlimit"
)

const (
	// writeTimeout prevents a pipe without a reader from blocking the service.
	writeTimeout = 2 * time.Second

	maxDirectoryBytes = 4096
	maxResourceBytes  = 2048
	maxIDBytes        = 200
)

var (
	errWriteBlocked   = errors.New("the write is blocked because the audit log is not being read")
	droppedRecords, _ = telemetry.Meter.Int64Counter("azshelter.audit.lost")
)

// Log is safe for concurrent use. A nil Log writes nothing.
type Log struct {
	errorLogger *slog.Logger
	// isBlocked is set while a write that timed out has not returned.
	isBlocked atomic.Bool
	// isFailing is set if the latest record was dropped.
	isFailing atomic.Bool

	mu  sync.Mutex // guards out
	out io.Writer
}

// New returns a log that writes to out. It logs to errorLogger when it starts to drop records.
func New(out io.Writer, errorLogger *slog.Logger) *Log {
	if _, isFile := out.(File); !isFile {
		out = &lineWriter{out: out}
	}
	return &Log{out: out, errorLogger: errorLogger}
}

// Write blocks until the operating system has the record, so that a crash after the call's response cannot lose it.
// It drops the record if the write fails or takes more than 2 seconds.
func (l *Log) Write(record Record) {
	if l == nil {
		return
	}
	record.Time = time.Now().UTC()
	record.Command = Mask(record.Command)
	record.Directory = textlimit.Truncate(record.Directory, maxDirectoryBytes)
	record.Session = textlimit.Truncate(record.Session, maxIDBytes)
	record.Job = textlimit.Truncate(record.Job, maxIDBytes)
	record.Resource = textlimit.Truncate(record.Resource, maxResourceBytes)
	err := errWriteBlocked
	if !l.isBlocked.Load() {
		err = l.writeWithTimeout(record)
	}
	if err != nil {
		droppedRecords.Add(context.Background(), 1)
	}
	wasFailing := l.isFailing.Swap(err != nil)
	if err != nil && !wasFailing {
		// errorLogger may write to the same blocked pipe.
		go l.errorLogger.Error("AUDIT RECORDS ARE BEING LOST", "cause", err)
	}
}

func (l *Log) writeWithTimeout(record Record) error {
	timer := time.NewTimer(writeTimeout)
	defer timer.Stop()
	var err error
	written := make(chan struct{})
	go func() {
		defer close(written)
		l.mu.Lock()
		defer l.mu.Unlock()
		encoder := json.NewEncoder(l.out) // An encoder cannot be reused after a write error.
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(record)
	}()
	select {
	case <-written:
		return err
	case <-timer.C:
	}
	l.isBlocked.Store(true)
	go func() {
		<-written
		l.isBlocked.Store(false)
	}()
	return errWriteBlocked
}
