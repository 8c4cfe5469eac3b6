package httptransport

import (
	"net/http"
	"slices"
	"time"
)

// writeChunkBytes is how much of a response a client must read within each write timeout.
const writeChunkBytes = 256 << 10

// withWriteTimeout aborts a response that the client stops reading. Unlike http.Server.WriteTimeout, it does not
// count the time between writes, so a call may run for any duration.
func withWriteTimeout(next http.Handler, timeout time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		writer := &deadlineWriter{ResponseWriter: w, controller: http.NewResponseController(w), timeout: timeout}
		next.ServeHTTP(writer, r)
		writer.setDeadline() // net/http now flushes its buffer, and then clears the deadline.
	})
}

type deadlineWriter struct {
	http.ResponseWriter
	controller *http.ResponseController
	timeout    time.Duration
}

func (w *deadlineWriter) Write(data []byte) (byteCount int, err error) {
	defer w.clearDeadline()
	for chunk := range slices.Chunk(data, writeChunkBytes) {
		w.setDeadline()
		written, err := w.ResponseWriter.Write(chunk)
		byteCount += written
		if err != nil {
			return byteCount, err
		}
	}
	return byteCount, nil
}

// FlushError is called by http.ResponseController.
func (w *deadlineWriter) FlushError() error {
	defer w.clearDeadline()
	w.setDeadline()
	return w.controller.Flush()
}

// setDeadline fails only on a closed connection, which the next write reports.
func (w *deadlineWriter) setDeadline() {
	_ = w.controller.SetWriteDeadline(time.Now().Add(w.timeout))
}

// clearDeadline is needed because HTTP/2 resets a stream at its deadline even if no write is pending.
func (w *deadlineWriter) clearDeadline() {
	_ = w.controller.SetWriteDeadline(time.Time{})
}
