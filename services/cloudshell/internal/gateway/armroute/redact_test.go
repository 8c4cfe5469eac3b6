package armroute

import (
	"compress/gzip"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/services/cloudshell/internal/gateway"
)

func TestFilterResponse_RedactsOnlyForReadOnlySession(t *testing.T) {
	responseText := `{"padding":"` + strings.Repeat("x", 2*maxPrecheckedBytes) + `","sharedKey":"a long and hidden key"}`
	for readOnly, expected := range map[bool]string{true: `"REDACTED"}`, false: `"a long and hidden key"}`} {
		t.Run(strconv.FormatBool(readOnly), func(t *testing.T) {
			upstream := newFakeUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", strconv.Itoa(len(responseText)))
				_, _ = io.WriteString(w, responseText)
			})
			f := newFixture(t, gateway.AccessPolicy{ReadOnly: readOnly}, upstream)
			if actual := f.send("GET " + accountURL); !strings.HasSuffix(actual, `x","sharedKey":`+expected) {
				t.Errorf("the response ends in %s", actual[max(0, len(actual)-100):])
			}
		})
	}
}

func TestFilterResponse_WithholdsCompressedBody(t *testing.T) {
	upstream := newFakeUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if encoding := r.Header.Get("Accept-Encoding"); encoding != "" {
			t.Errorf("the gateway sent Accept-Encoding: %s", encoding)
		}
		w.Header().Set("Content-Encoding", "gzip")
		compressor := gzip.NewWriter(w)
		_, _ = io.WriteString(compressor, `{"sharedKey":"hidden"}`)
		_ = compressor.Close()
	})
	f := newFixture(t, gateway.AccessPolicy{ReadOnly: true}, upstream)
	f.assertContains(f.send("GET "+accountURL), "403", "withheld")
}

func TestFilterResponse_WithholdsBodyThatIsNotJSON(t *testing.T) {
	for name, test := range map[string]struct {
		status         int
		body           string
		expectedStatus string
	}{
		"text":               {http.StatusOK, "$password = 'SESAME'", "403"},
		"XML":                {http.StatusOK, `<publishProfile userPWD="SESAME"/>`, "403"},
		"text after JSON":    {http.StatusOK, `{"a":"SESAME"} and more`, "403"},
		"truncated JSON":     {http.StatusOK, `{"a":"SESAME"`, "403"},
		"error keeps status": {http.StatusBadGateway, "<html>SESAME</html>", "502"},
	} {
		t.Run(name, func(t *testing.T) {
			upstream := newFakeUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(test.status)
				_, _ = io.WriteString(w, test.body)
			})
			f := newFixture(t, gateway.AccessPolicy{ReadOnly: true}, upstream)
			response := f.send("GET " + accountURL)
			if !strings.HasPrefix(response, test.expectedStatus) || strings.Contains(response, "SESAME") {
				t.Errorf("got %s, expected status %s without the body", response, test.expectedStatus)
			}
			f.assertContains(response, "withheld", "not valid JSON")
			f.assertContains(strings.Join(f.Denials(), " "), "withheld")
		})
	}
}

func TestFilterResponse_StopsLongBodyAtSyntaxError(t *testing.T) {
	upstream := newFakeUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "["+strings.Repeat(`"padding",`, maxPrecheckedBytes/4)+"SESAME]")
	})
	f := newFixture(t, gateway.AccessPolicy{ReadOnly: true}, upstream)
	response, err := f.httpClient.Get(accountURL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil || strings.Contains(string(body), "SESAME") {
		t.Errorf("read %d bytes with error %v, expected an error before the malformed part", len(body), err)
	}
	f.assertContains(strings.Join(f.Denials(), " "), "withheld")
}

func TestFilterResponse_CountsValuesAndRedactsLocation(t *testing.T) {
	const pollingURL = subscriptionURL + "/operations/1?token=cursor"
	upstream := newFakeUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "poll" {
			w.Header().Set("Location", pollingURL)
			w.WriteHeader(http.StatusAccepted)
			return
		}
		w.Header().Set("Location", "https://example.blob.core.windows.net/c/b?sig=SESAME&sp=r")
		_, _ = io.WriteString(w, `{"sqlPwd":"SESAME","uri":"https://u:SESAME@example.com"}`)
	})
	f := newFixture(t, gateway.AccessPolicy{ReadOnly: true}, upstream)
	f.assertContains(f.send("GET "+accountURL),
		"?sig=REDACTED&sp=r", `{"sqlPwd":"REDACTED","uri":"https://u:REDACTED@example.com"}`)
	f.assertContains(f.send("GET "+accountURL+"?poll"), "202", pollingURL)
	if count := f.RedactedCount(); count != 3 {
		t.Errorf("RedactedCount() = %d, expected 3", count)
	}
}
