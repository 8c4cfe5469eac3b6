package audit_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/internal/audit"
)

// limitedWriter fails like a full disk after freeBytes.
type limitedWriter struct {
	strings.Builder
	freeBytes int
}

func (w *limitedWriter) Write(data []byte) (int, error) {
	size, _ := w.Builder.Write(data[:min(len(data), w.freeBytes)])
	w.freeBytes -= size
	if size < len(data) {
		return size, io.ErrShortWrite
	}
	return size, nil
}

func assertRecordsAfterTornLine(t *testing.T, content string) {
	t.Helper()
	lines := strings.Split(strings.TrimSuffix(content, "\n"), "\n")
	if len(lines) != 3 || !json.Valid([]byte(lines[1])) || !json.Valid([]byte(lines[2])) {
		t.Errorf("got %q, expected a torn line and two records", content)
	}
}

func TestLog_StartsNewLineAfterPartialWrite(t *testing.T) {
	writer := &limitedWriter{freeBytes: 20}
	log := audit.New(writer, slog.New(slog.DiscardHandler))
	log.Write(audit.Record{Caller: "torn"})
	log.Write(audit.Record{Caller: "dropped"})
	writer.freeBytes = 1 << 20
	log.Write(audit.Record{Caller: "first"})
	log.Write(audit.Record{Caller: "second"})
	assertRecordsAfterTornLine(t, writer.String())
}

func TestFile_TerminatesTornLineOfAnotherProcess(t *testing.T) {
	name := filepath.Join(t.TempDir(), "audit.log")
	if err := os.WriteFile(name, []byte(`{"time":"20`), 0o600); err != nil {
		t.Fatal(err)
	}
	log := audit.New(audit.File(name), slog.Default())
	log.Write(audit.Record{Caller: "first"})
	log.Write(audit.Record{Caller: "second"})
	content, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	assertRecordsAfterTornLine(t, string(content))
}
