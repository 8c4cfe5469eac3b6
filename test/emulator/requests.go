package emulator

import (
	"bufio"
	"net"
	"net/http"
	"slices"
)

// Request is a log entry for a request that the emulator responded to. Host has no port and Path has no
// query. An accepted WebSocket has status 101. A CONNECT request is logged only if it was rejected.
type Request struct {
	Method, Host, Path string
	Status             int
	// User and Client are the object ID and the application ID in the request's token.
	User, Client string
}

// Requests returns every request so far, in the order of the responses.
func (a *Azure) Requests() []Request {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.requests)
}

// newRecorder wraps w so that r is logged before the response is sent. A client that has
// received the response therefore always finds the entry in Requests.
func (a *Azure) newRecorder(w http.ResponseWriter, r *http.Request, identity principal) http.ResponseWriter {
	request := Request{
		Method: r.Method,
		Host:   parseHostname(r),
		Path:   r.URL.Path,
		User:   identity.ObjectID,
		Client: identity.ClientID,
	}
	return &recorder{ResponseWriter: w, azure: a, request: request}
}

type recorder struct {
	http.ResponseWriter
	azure   *Azure
	request Request
}

func (r *recorder) record(status int) {
	if r.request.Status != 0 {
		return
	}
	r.request.Status = status
	r.azure.mu.Lock()
	defer r.azure.mu.Unlock()
	r.azure.requests = append(r.azure.requests, r.request)
}

func (r *recorder) WriteHeader(status int) {
	r.record(status)
	r.ResponseWriter.WriteHeader(status)
}

func (r *recorder) Write(data []byte) (int, error) {
	r.record(http.StatusOK)
	return r.ResponseWriter.Write(data)
}

func (r *recorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	r.record(http.StatusSwitchingProtocols)
	return http.NewResponseController(r.ResponseWriter).Hijack()
}
