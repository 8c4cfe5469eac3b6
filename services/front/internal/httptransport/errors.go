package httptransport

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/azshelter/azshelter/services/front/internal/jsonrpccodec"
)

// writeBodyReadError responds to an error in reading the request body.
func writeBodyReadError(w http.ResponseWriter, err error) {
	sizeErr, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case isTooLarge:
		http.Error(w, fmt.Sprintf("The request is over the limit of %d bytes.", sizeErr.Limit), http.StatusRequestEntityTooLarge)
	case errors.Is(err, errInflightLimit):
		w.Header().Set("Retry-After", "1")
		message := fmt.Sprintf("Your in-flight requests are over the limit of %d bytes in total. Try again in 1 s.", maxInflightBytes)
		http.Error(w, message, http.StatusTooManyRequests)
	case errors.Is(err, os.ErrDeadlineExceeded):
		http.Error(w, "The request body did not arrive within the read timeout.", http.StatusRequestTimeout)
	default:
		http.Error(w, "The request body is incomplete.", http.StatusBadRequest)
	}
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// jsonErrorWriter converts the SDK's plain-text 400 responses into JSON-RPC errors, which a client can match to its
// request by ID.
type jsonErrorWriter struct {
	http.ResponseWriter
	requestID        jsonrpc.ID
	isPlainTextError bool
}

func (w *jsonErrorWriter) WriteHeader(status int) {
	w.isPlainTextError = status == http.StatusBadRequest && strings.HasPrefix(w.Header().Get("Content-Type"), "text/plain")
	if !w.isPlainTextError {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *jsonErrorWriter) Write(data []byte) (int, error) {
	if !w.isPlainTextError {
		return w.ResponseWriter.Write(data)
	}
	message := strings.TrimSpace(string(data))
	status := http.StatusBadRequest
	var code int64 = jsonrpc.CodeInvalidRequest
	if strings.HasPrefix(message, "JSON RPC not handled") && w.requestID.IsValid() {
		// Clients of older protocol versions treat any status other than 200 as a transport failure.
		status = http.StatusOK
		code = jsonrpc.CodeMethodNotFound
	}
	writeJSON(w.ResponseWriter, status, jsonrpccodec.EncodeError(w.requestID.Raw(), code, message))
	return len(data), nil
}

// Unwrap is called by http.ResponseController when the SDK flushes an event.
func (w *jsonErrorWriter) Unwrap() http.ResponseWriter {
	return w.ResponseWriter
}
