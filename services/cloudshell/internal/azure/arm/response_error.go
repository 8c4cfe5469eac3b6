package arm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

// Cloud Shell's error codes that have no fixed HTTP status, and that an immediate retry cannot fix.
const (
	CodeTenantOverQuota  = "TenantActiveUserQuotaReached"
	CodeClientNotAllowed = "ClientNotAllowed"
	CodeTooManyTerminals = "TooManyTerminals"
)

// maxRetryAfter limits Retry-After, so that an erroneous value cannot block the user indefinitely.
const maxRetryAfter = time.Hour

var (
	permanentCodes       = []string{CodeTenantOverQuota, CodeClientNotAllowed, CodeTooManyTerminals}
	transientStatusCodes = []int{
		http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
	}
)

// ResponseError is a response with a status of 300 or more.
type ResponseError struct {
	StatusCode int
	Header     http.Header
	// Code and Message are empty if the body is not in ARM's error format, such as a proxy's HTML page.
	Code, Message string
}

func parseResponseError(response *http.Response, body []byte) *ResponseError {
	var decoded struct {
		Error struct{ Code, Message string }
	}
	_ = json.Unmarshal(body, &decoded)
	return &ResponseError{
		StatusCode: response.StatusCode,
		Header:     response.Header,
		Code:       decoded.Error.Code,
		Message:    decoded.Error.Message,
	}
}

func (e *ResponseError) Error() string {
	return errcode.SanitizeText(fmt.Sprintf("%d %s %s", e.StatusCode, cmp.Or(e.Code, http.StatusText(e.StatusCode)), e.Message))
}

// IsTransient reports whether an immediate retry may succeed.
func (e *ResponseError) IsTransient() bool {
	return slices.Contains(transientStatusCodes, e.StatusCode) && !slices.Contains(permanentCodes, e.Code)
}

// RetryAfter parses the Retry-After header, which contains either seconds or a date.
func (e *ResponseError) RetryAfter() (delay time.Duration, ok bool) {
	header := e.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		delay = time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		delay = time.Until(date)
	}
	return min(delay, maxRetryAfter), delay > 0
}

// HasStatus reports whether err is a [*ResponseError] with statusCode.
func HasStatus(err error, statusCode int) bool {
	responseErr, ok := errors.AsType[*ResponseError](err)
	return ok && responseErr.StatusCode == statusCode
}

// NewTokenRejectedError returns the caller's error for a 401 response, of which detail is the description.
func NewTokenRejectedError(detail string) error {
	return errcode.AzureAuthFailed.Rejectf("Azure rejected the token (%s). Run `az login` again, then try again.", detail)
}
