package redact_test

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/azshelter/azshelter/internal/redact"
)

// In these templates, each § is a secret in a string of its own. The rest must stay unchanged.
var jsonTemplates = []string{
	`{"properties":{"primaryKey":"§","secondaryKey" : "§","keyName":"root","sqlPwd":"§","userData":"§","key1":"§"}}`,
	`{"value":[{"properties":{"token":"§","tokenSecret":"§","refreshToken":"§"}}]}`,
	`{"registrationInfo":{"token":"§","expirationTime":"never"},"receivers":[{"callbackUrl":"§"}]}`,
	`{"primaryConnectionString":"§","admin_password":"§","storageSas":"§","pass\u0077ord":"§","DB_PASSWORD_PROD":"§"}`,
	`{"passwords":[{"name":"a","value":"§"},{"value":"§"}],"value":"plain","accessKeys":["§","§"]}`,
	`{"password":null,"a":"b","token":"","c":"password","secret":"§","secret":"§"}`,
	`{"parameters":{"adminPassword":{"type":"String","defaultValue":"§"},"size":{"value":"large"}}}`,

	// Pairs and tables.
	`[{"name":"DB_PASSWORD","value":"§"},{"value":"§","other":{"token":"§"},"name":"apiKey"},{"value":"1","name":"DEBUG"}]`,
	`[{"name":"sqlPassword","properties":{"value":"§"}},{"properties":{"value":"§"},"name":"sqlPassword"}]`,
	`{"Key":"db:password","Value":"§"}`,
	`{"columns":[{"name":"id"},{"name":"sharedKey","type":"string"}],"rows":[["a","§"],["b","§"]]}`,

	// Within strings.
	`{"value":"DefaultEndpointsProtocol=https;AccountName=a;AccountKey=§;EndpointSuffix=core.windows.net"}`,
	`["Endpoint=sb://a/;SharedAccessKeyName=root;SharedAccessKey=§","Server=a;Pwd={§};Uid=b","a:6380,password=§,ssl=True"]`,
	`{"fileUris":["https://a.example/c/s.sh?sv=1&sig=§&se=2027"],"serviceUri":"https://a.example/webhooks?token=§"}`,
	`{"repoUrl":"https://me:§@example.com/a","url":"postgres://me:§@db:5432/a","uri":"https://hooks.slack.com/services/§"}`,
	`{"commandToExecute":"sh install.sh --user me --password § && mkdir -p a","script":"sqlcmd -P § -i a.sql"}`,
	`{"command":["mysql","-p§","--token","§","shop"],"args":["--name","a","--api-key=§"]}`,
	`{"requestbody":"{\"value\":\"§\",\"name\":\"password\"}","xml":"<a><Password>§</Password></a>"}`,
	`{"log":"GET /\nAuthorization: §\nHost: a","pem":"-----BEGIN RSA PRIVATE KEY-----§-----END RSA PRIVATE KEY-----"}`,
	`{"value":"[concat('AccountName=', parameters('a'), ';AccountKey=§')]"}`,

	// Not secrets.
	`{"keyCreationTime":{"key1":"2026-03-02T09:30:00.1234567Z","key2":"2026-03-02T09:30:00"}}`,
	`{"tags":{"costkey":"finance","key1":"value1","apiKey":"§"},"maxOutputToken":"16384","token":4096,"big":1e999}`,
	`{"creationToken":"volume-1","assessmentKey":"0217ca12-f9f1-4625-b08a-bebcc1d8a13f","registryKey":"HKLM\\Software\\A"}`,
	`{"adminPassword":"[parameters('adminPassword')]","value":"[concat('AccountKey=', listKeys('a', '1').key1)]"}`,
	`{"permissions":{"keys":["get"],"secrets":["list"]},"key":"env","publicKey":"ssh-rsa","partitionKey":"/id"}`,
	`{"name":"DB_PASSWORD","value":"@Microsoft.KeyVault(SecretUri=https://a.vault.azure.net/secrets/b)"}`,
	`{"nextLink":"https://a.example/?token=abc","$skipToken":"a","continuationToken":"{\"token\":\"a\"}"}`,
	`{"url":"abfss://data@a.dfs.core.windows.net/","message":"Invalid token: it has expired","secretName":"db"}`,
	" {\n\t\"a\" : \"\\u00e9\xff<\" }\n[]\n",
	``,
}

func redactString(t *testing.T, src io.Reader) (string, int) {
	t.Helper()
	var output strings.Builder
	count, err := redact.CopyJSON(&output, src)
	if err != nil {
		t.Error(err)
	}
	return output.String(), count
}

func TestCopyJSON_RedactsByNameAndContext(t *testing.T) {
	for _, template := range jsonTemplates {
		input := strings.ReplaceAll(template, "§", "hunter2")
		expected := strings.ReplaceAll(template, "§", "REDACTED")
		for _, src := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
			actual, count := redactString(t, src)
			if actual != expected || count != strings.Count(template, "§") {
				t.Errorf("got %d in %s\nexpected %s", count, actual, expected)
			}
		}
	}
}

func TestCopyJSON_RedactsByFormat(t *testing.T) {
	const generated = "q7Zr2LmX9vB4tK8wYc3N"
	for _, test := range []struct{ template, secret string }{
		{`["§"]`, base64.StdEncoding.EncodeToString([]byte(strings.Repeat("\xfe", 64)))},
		{`["§"]`, base64.StdEncoding.EncodeToString([]byte("#!/bin/sh\nexport PASSWORD=hunter2\n"))},
		{`["the token § expired"]`, "eyJhbGciOiJSUzI1NiJ9.e30.c2ln"},
		{`["§"]`, "abc8Q~" + generated + "0123456789.-_~"},
		{`["§"]`, "ghp_" + generated},
		{`["https://§@example.com"]`, generated},
		{`["https://a.azurewebsites.net/api/f?code=§&name=a"]`, generated + "%3D%3D"},
		{`["sent Bearer § to it"]`, generated},
		{`{"tags":{"deploykey":"§"}}`, generated},
		{`{"storageAccount":{"key":"§"}}`, generated},
		{`{"password":"§"}`, "123456"},
		{`{"password":"§"}`, "[hunter2]"},
		{`{"password":"§"}`, `a\"b,c}\\`},
		{`["Server=a;Password=§;Uid=b"]`, "two words&more"},
	} {
		actual, _ := redactString(t, strings.NewReader(strings.ReplaceAll(test.template, "§", test.secret)))
		if expected := strings.ReplaceAll(test.template, "§", "REDACTED"); actual != expected {
			t.Errorf("with the secret %s, got %s, expected %s", test.secret, actual, expected)
		}
	}
}

func TestCopyJSON_Errors(t *testing.T) {
	for name, test := range map[string]struct {
		src      io.Reader
		expected error
	}{
		"text":         {strings.NewReader("password hunter2"), redact.ErrInvalidJSON},
		"truncated":    {strings.NewReader(`{"value":"hunter2","na`), redact.ErrInvalidJSON},
		"deep nesting": {strings.NewReader(strings.Repeat("[", 10_001)), redact.ErrInvalidJSON},
		"long string":  {strings.NewReader(`"hunter2` + strings.Repeat(" ", 33<<20)), redact.ErrTooLarge},
		"read error":   {io.MultiReader(strings.NewReader("[1,"), iotest.ErrReader(io.ErrClosedPipe)), io.ErrClosedPipe},
		"first read":   {iotest.TimeoutReader(iotest.OneByteReader(strings.NewReader("[]"))), iotest.ErrTimeout},
	} {
		var output strings.Builder
		_, err := redact.CopyJSON(&output, test.src)
		if !errors.Is(err, test.expected) || strings.Contains(output.String()+err.Error(), "hunter2") {
			t.Errorf("%s: got %.100q and %v, expected %v", name, output.String(), err, test.expected)
		}
	}
}

func TestCopyJSON_SkipsByteOrderMark(t *testing.T) {
	if actual, _ := redactString(t, strings.NewReader("\uFEFF{}")); actual != "{}" {
		t.Errorf("got %q", actual)
	}
}

// eventReader returns one event in each Read, and records how far the output lags behind.
type eventReader struct {
	event                string
	remainingCount       int
	pendingBytes, maxLag int
}

func (r *eventReader) Read(p []byte) (int, error) {
	r.maxLag = max(r.maxLag, r.pendingBytes)
	if r.remainingCount == 0 {
		return 0, io.EOF
	}
	r.remainingCount--
	r.pendingBytes += len(r.event)
	return copy(p, r.event), nil
}

func (r *eventReader) Write(p []byte) (int, error) {
	r.pendingBytes -= len(p)
	return len(p), nil
}

func TestCopyJSON_WritesEachValueBeforeNextRead(t *testing.T) {
	stream := &eventReader{event: `{"value":"a"}`, remainingCount: 1000}
	if _, err := redact.CopyJSON(stream, stream); err != nil || stream.maxLag != 0 || stream.remainingCount != 0 {
		t.Errorf("got %v and %+v, expected no lag", err, stream)
	}
}

func FuzzCopyJSON(f *testing.F) {
	for _, template := range jsonTemplates {
		f.Add(template)
	}
	f.Fuzz(func(t *testing.T, input string) {
		var output strings.Builder
		count, err := redact.CopyJSON(&output, strings.NewReader(input))
		options := []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
		if !jsontext.Value(input).IsValid(options...) {
			return
		}
		if err != nil || !jsontext.Value(output.String()).IsValid(options...) || count == 0 && output.String() != input {
			t.Errorf("got %q, %d, %v", output.String(), count, err)
		}
	})
}

func FuzzFindInScript(f *testing.F) {
	for _, script := range []string{
		"A_TOKEN=a curl -su \"a:$(b)\" 'https://a:b@c?sig=d' # key: e",
		"bash <<E\nmysql -pa\\\nb\nE",
		"az --secrets a=b `c -p $'d'` (",
	} {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		previousEnd := -1
		for _, span := range redact.FindInScript(script) {
			if span.Start <= previousEnd || span.End <= span.Start || span.End > len(script) {
				t.Fatalf("span %v is empty, out of order or out of range", span)
			}
			previousEnd = span.End
		}
	})
}
