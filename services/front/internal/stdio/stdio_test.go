package stdio

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	testMaxLineBytes = 200
	testTimeout      = time.Minute
)

func formatPing(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"ping"}`, id)
}

// respondToAll reads messageCount messages from the lines, then responds to each call, and returns the output.
func respondToAll(t *testing.T, messageCount int, lines ...string) string {
	t.Helper()
	var output strings.Builder
	connection := New(strings.NewReader(strings.Join(lines, "\n")), &output, testMaxLineBytes)
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	context.AfterFunc(ctx, func() { connection.Close() })

	var ids []jsonrpc.ID
	for range messageCount {
		message, err := connection.Read(ctx)
		if err != nil {
			t.Fatal(err)
		}
		if request := message.(*jsonrpc.Request); request.IsCall() {
			ids = append(ids, request.ID)
		}
	}
	for _, id := range ids {
		if err := connection.Write(ctx, &jsonrpc.Response{ID: id, Result: json.RawMessage("{}")}); err != nil {
			t.Fatal(err)
		}
	}
	if err := connection.Shutdown(ctx); err != nil {
		t.Fatal(err)
	}
	return output.String()
}

func TestConnection_ContinuesAfterAnInvalidLine(t *testing.T) {
	for expectedError, line := range map[string]string{
		"not valid JSON":  "{",
		"over the limit":  strings.Repeat("x", testMaxLineBytes+1),
		"still in flight": formatPing(1),
	} {
		output := respondToAll(t, 2, formatPing(1), line, formatPing(2))
		if !strings.Contains(output, expectedError) || strings.Count(output, `"result"`) != 2 {
			t.Errorf("expected %q and two results, got %s", expectedError, output)
		}
	}
}

func TestConnection_RespondsToABatchOnOneLine(t *testing.T) {
	actual := respondToAll(t, 2, "["+formatPing(1)+","+formatPing(2)+"]")
	expected := `[{"jsonrpc":"2.0","id":1,"result":{}},{"jsonrpc":"2.0","id":2,"result":{}}]` + "\n"
	if actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func TestConnection_DropsTheResponseToACancelledRequest(t *testing.T) {
	cancellation := `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	if output := respondToAll(t, 2, formatPing(1), cancellation); output != "" {
		t.Errorf("expected no output, got %s", output)
	}
}
