package audit_test

import (
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/azshelter/azshelter/internal/audit"
)

func TestLogWrite_TimesOutWhenWriterBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		var errorOutput strings.Builder
		log := audit.New(writer, slog.New(slog.NewTextHandler(&errorOutput, nil)))
		for range 3 {
			log.Write(audit.Record{Caller: "unread"})
		}
		lines := make(chan []byte)
		go func() {
			data, _ := io.ReadAll(reader)
			lines <- data
		}()
		synctest.Wait()
		log.Write(audit.Record{Caller: "afterwards"})
		writer.Close()
		if content := string(<-lines); !strings.Contains(content, "afterwards") || strings.Count(errorOutput.String(), "LOST") != 1 {
			t.Errorf("wrote %s and logged %s", content, &errorOutput)
		}
	})
}

func TestFile_ReopensAfterRotation(t *testing.T) {
	name := filepath.Join(t.TempDir(), "audit.log")
	log := audit.New(audit.File(name), slog.Default())
	log.Write(audit.Record{Caller: "first"})
	if err := os.Rename(name, name+".1"); err != nil {
		t.Fatal(err)
	}
	log.Write(audit.Record{Caller: "second"})
	if content, _ := os.ReadFile(name); strings.Count(string(content), "\n") != 1 || !strings.Contains(string(content), "second") {
		t.Errorf("the new file contains %s", content)
	}
}
