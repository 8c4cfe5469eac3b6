package armroute

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/panics"
	"github.com/azshelter/azshelter/internal/redact"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/gateway"
)

// maxPrecheckedBytes of a body are redacted before the status is sent, so that a body that is not JSON
// gets an error response. If a longer body turns out to be malformed, the connection is closed.
const maxPrecheckedBytes = 1 << 20

// redactBody replaces the secrets that some providers include in an ordinary resource, and withholds a
// body that it cannot search. It ignores Content-Type, which may be wrong.
func redactBody(session *gateway.Session, request *http.Request, response *http.Response) error {
	if request.Method == http.MethodHead {
		return nil
	}
	// The request had no Accept-Encoding header.
	isEncoding := func(name string) bool { return !strings.EqualFold(name, "identity") }
	if slices.ContainsFunc(response.Header.Values("Content-Encoding"), isEncoding) {
		response.Body.Close()
		return withholdResponse(session, request, response, "it is compressed")
	}

	body := startRedaction(session, request, response)
	response.ContentLength = -1
	response.Header.Del("Content-Length")
	head, err := io.ReadAll(io.LimitReader(body, maxPrecheckedBytes))
	if err == nil {
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(head), body), body}
		return nil
	}
	body.Close()
	if errcode.GetCode(err) == errcode.Unreachable {
		session.LogTransportError(request, err)
	}
	if response.StatusCode < http.StatusBadRequest {
		return err
	}
	// The status decides whether the client retries, so it is kept.
	response.Header.Set("Content-Type", "application/json")
	response.Body = io.NopCloser(bytes.NewReader(gateway.EncodeErrorBody(err)))
	return nil
}

// redactLocation removes the signature from a Location header that refers to another service.
// Resource Manager's own polling URLs stay intact.
func (r *Route) redactLocation(session *gateway.Session, header http.Header) {
	location := header.Get("Location")
	spans := redact.FindInText(location)
	if len(spans) > 0 && !strings.HasPrefix(location, "https://"+r.cloud.ARMHost+"/") {
		header.Set("Location", redact.Replace(location, spans, redact.Placeholder))
		session.AddRedactedCount(1)
	}
}

// redactedBody is the output of a goroutine that redacts source.
type redactedBody struct {
	*io.PipeReader
	source io.Closer
	done   chan struct{}
}

// Close returns once the goroutine has recorded its result in the request log.
func (b redactedBody) Close() error {
	b.PipeReader.Close()
	err := b.source.Close()
	<-b.done
	return err
}

func startRedaction(session *gateway.Session, request *http.Request, response *http.Response) io.ReadCloser {
	reader, writer := io.Pipe()
	source := response.Body
	body := redactedBody{PipeReader: reader, source: source, done: make(chan struct{})}
	go func() {
		defer close(body.done)
		defer panics.RecoverAndCancel(slog.Default(), func(err error) { writer.CloseWithError(err) })
		count, err := redact.CopyJSON(writer, source)
		switch {
		case errors.Is(err, redact.ErrInvalidJSON) || errors.Is(err, redact.ErrTooLarge):
			err = withholdResponse(session, request, response, err.Error())
		case err != nil:
			err = errcode.Unreachable.Rejectf("The connection closed during the response to %s: %s. Try again.",
				gateway.DescribeRequest(request), errcode.SanitizeText(err.Error()))
		default:
			session.AddRedactedCount(count)
		}
		writer.CloseWithError(err)
	}()
	return body
}

// withholdResponse records and returns the error for a response that cannot be searched.
func withholdResponse(session *gateway.Session, request *http.Request, response *http.Response, cause string) error {
	err := errcode.AzureNotAllowed.Rejectf("Access is read-only, and azshelter withheld the response to %s (status %d) "+
		"because it could not be searched for secrets: %s.", gateway.DescribeRequest(request), response.StatusCode, cause)
	session.LogDenial(request, err)
	return err
}
