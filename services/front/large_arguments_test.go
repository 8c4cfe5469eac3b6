package front

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/policy"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
)

const testTimeout = time.Minute

// stdinCounter is an exec backend that responds with the command's name and the length of its stdin.
type stdinCounter struct{ grpc.ClientConnInterface }

func (stdinCounter) Invoke(_ context.Context, _ string, request, response any, _ ...grpc.CallOption) error {
	run := request.(*execv1.RunRequest)
	response.(*execv1.RunResponse).Stdout = fmt.Appendf(nil, "%s read %d bytes", run.GetCommand()[0], len(run.GetStdin()))
	return nil
}

// formatStdinCall returns a call of the command "c<id>" with lineCount lines of stdin, each of 64 bytes.
func formatStdinCall(id, lineCount int) string {
	stdin, _ := json.Marshal(strings.Repeat(strings.Repeat("x", 63)+"\n", lineCount))
	params := fmt.Sprintf(`{"name":"shell_execute","arguments":{"command":["c%d"],"stdin":%s}}`, id, stdin)
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":%s}`, id, params)
}

// connectClients returns, for each transport, a function that sends a message and returns the response.
func connectClients(tb testing.TB) map[string]func(message string) string {
	tb.Helper()
	log := slog.New(slog.DiscardHandler)
	server := New(stdinCounter{}, nil, admission.New(policy.NewStaticSource(&policy.Policy{}), false, nil, log), log)

	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	connection, err := server.ConnectStdio(serverIn, serverOut)
	if err != nil {
		tb.Fatal(err)
	}
	disconnect := func() {
		clientOut.Close()
		clientIn.Close()
		connection.Close()
	}
	timer := time.AfterFunc(testTimeout, disconnect)
	tb.Cleanup(func() {
		timer.Stop()
		disconnect()
	})
	reader := bufio.NewReader(clientIn)
	sendLine := func(message string) string {
		_, _ = io.WriteString(clientOut, message+"\n")
		response, _ := reader.ReadString('\n')
		return response
	}
	sendLine(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-03-26"}}`)

	handler := server.NewHTTPServer(nil).Handler
	post := func(message string) string {
		ctx, cancel := context.WithTimeout(tb.Context(), testTimeout)
		defer cancel()
		request := httptest.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/mcp", strings.NewReader(message))
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json")
		recorder := httptest.NewRecorder()
		handler.ServeHTTP(recorder, request)
		return recorder.Body.String()
	}
	return map[string]func(string) string{"stdio": sendLine, "HTTP": post}
}

func TestServer_PassesEachCallItsOwnArguments(t *testing.T) {
	batch := "[" + formatStdinCall(1, 100) + "," + formatStdinCall(2, 1) + "," + formatStdinCall(3, 200) + "]"
	for transport, send := range connectClients(t) {
		for _, testCase := range []struct{ message, expected string }{
			{formatStdinCall(4, 10_000), "c4 read 640000 bytes"},
			{formatStdinCall(5, 1), "c5 read 64 bytes"},
			{strings.Replace(formatStdinCall(6, 100), `"command"`, `"stdin":"","command"`, 1), "'stdin' is given twice"},
		} {
			if response := send(testCase.message); !strings.Contains(response, testCase.expected) {
				t.Errorf("%s: got %s, expected %q", transport, response, testCase.expected)
			}
		}
		response := send(batch)
		for _, expected := range []string{"c1 read 6400 bytes", "c2 read 64 bytes", "c3 read 12800 bytes"} {
			if !strings.Contains(response, expected) {
				t.Errorf("%s: got %s, expected %q", transport, response, expected)
			}
		}
	}
}

func BenchmarkServer_LargeStdin(b *testing.B) {
	const lineCount = 1 << 20 / 64
	message := formatStdinCall(1, lineCount)
	for _, transport := range []string{"stdio", "HTTP"} {
		b.Run(transport, func(b *testing.B) {
			send := connectClients(b)[transport]
			b.ReportAllocs()
			for b.Loop() {
				if response := send(message); !strings.Contains(response, "read 1048576 bytes") {
					b.Fatal(response)
				}
			}
		})
	}
}
