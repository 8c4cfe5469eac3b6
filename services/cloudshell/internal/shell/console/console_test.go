package console

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/internal/panics"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/arm"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

func TestBuildSocketURL_OnlyForTrustedConsoleURL(t *testing.T) {
	public, _ := cloud.Lookup("public")
	const rejected = ""
	for consoleURL, expected := range map[string]string{
		"https://a.servicebus.windows.net:443/cc-1/":      "wss://a.servicebus.windows.net:443/$hc/cc-1/terminals/..%2Fid%3F",
		"https://g.westus.console.azure.com/n/cc-1/cc-1":  "wss://g.westus.console.azure.com/n/cc-1/cc-1/terminals/..%2Fid%3F",
		"http://a.servicebus.windows.net/cc-1":            rejected,
		"https://a.servicebus.windows.net:8443/cc-1":      rejected,
		"https://user@a.servicebus.windows.net/cc-1":      rejected,
		"https://a.servicebus.windows.net/cc-1#fragment":  rejected,
		"https://a.servicebus.windows.net/cc-1?query":     rejected,
		"https://a.servicebus.windows.net.example/cc-1":   rejected,
		"https://notservicebus.windows.net/cc-1":          rejected,
		"https://example.com/a.servicebus.windows.net":    rejected,
		"https://a.servicebus.usgovcloudapi.net/cc-other": rejected,
		"": rejected,
	} {
		actual := rejected
		if parsed, isTrusted := parseConsoleURL(public, consoleURL); isTrusted {
			actual = Console{parsed}.buildSocketURL("../id?")
		}
		if actual != expected {
			t.Errorf("%q: got %q, expected %q", consoleURL, actual, expected)
		}
	}
}

func TestConvertError_SelectsCodeAndOmitsURL(t *testing.T) {
	for err, expected := range map[error]errcode.Code{
		&arm.ResponseError{StatusCode: http.StatusUnauthorized}:                               errcode.AzureAuthFailed,
		&arm.ResponseError{StatusCode: http.StatusBadGateway}:                                 errcode.ConsoleUnavailable,
		&arm.ResponseError{StatusCode: http.StatusFound}:                                      errcode.ConsoleUnusable,
		&arm.ResponseError{StatusCode: http.StatusBadGateway, Code: arm.CodeTooManyTerminals}: errcode.TooManyTerminals,
		&url.Error{Op: "Get", URL: "https://secret", Err: errors.New("timeout")}:              errcode.Unreachable,
		panics.ErrPanicked: errcode.Internal,
	} {
		actual := new(Client).convertError(err)
		if errcode.GetCode(actual) != expected || strings.Contains(actual.Error(), "secret") {
			t.Errorf("%v: got %v, expected %v without the URL", err, actual, expected)
		}
	}
}
