//go:build linux

package emulator_test

import (
	"bytes"
	"mime/multipart"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/azshelter/azshelter/test/emulator"
)

func TestTerminal_RunsInteractiveBash(t *testing.T) {
	c := startClient(t, emulator.Options{ShellStartDelay: 10 * time.Millisecond})
	s := c.openTerminal()
	assertContains(t, s.readUntil("user [ ~ ]$ "), "Welcome to Azure Cloud Shell", "ephemeral", "\x1b[?2004h")
	assertEqual(t, s.runCommand(`echo "$PWD $TMPDIR"; stty size`), c.Home()+" "+c.TempDir()+"\n50 200")
	assertEqual(t, s.runCommand(`x=é; echo ${#x} "${PATH%%:*}"`), "1 "+c.Home()+"/.local/bin")

	id := s.url[strings.LastIndex(s.url, "/"):]
	c.sendRequest("POST", s.console+"/terminals"+id+"/size?cols=90&rows=30&version=2019-01-01", "{}").assertStatus(200, "")
	assertEqual(t, s.runCommand("stty size"), "30 90")

	s.send("(echo sle''eping; exec sleep 1000)\n")
	s.readUntil("sleeping")
	s.send("\x03")
	s.readUntil("]$ ")
	assertEqual(t, s.runCommand("echo interrupted"), "interrupted")
}

func TestShellExit_SendsEmptyMessage(t *testing.T) {
	for name, closeOnExit := range map[string]bool{"close at the next write": false, "close at once": true} {
		t.Run(name, func(t *testing.T) {
			c := startClient(t, emulator.Options{CloseOnExit: closeOnExit})
			s := c.openTerminal()
			s.send("sleep 1000 & echo la''st; exit\n") // the job keeps the pty open
			s.readUntil("last")
			for message := s.readMessage(); message != ""; {
				message = s.readMessage()
			}
			assertEqual(t, c.TerminalsOpen(), 0)
			if !closeOnExit {
				s.send("x")
			}
			assertEqual(t, s.readCloseCode(), websocket.CloseNormalClosure)
		})
	}
}

func TestSocketURL_RequiresHybridConnectionPrefix(t *testing.T) {
	c := startClient(t, emulator.Options{})
	console := c.provisionConsole()
	created := c.sendRequest("POST", console+terminalsPath, "{}").assertStatus(200, "")
	assertEqual(t, created.IdleTimeout, "20")
	assertContains(t, created.SocketURI, "//"+created.ID)
	validURL := buildSocketURL(console, created.ID)
	for _, invalidURL := range []string{
		created.SocketURI, strings.Replace(validURL, "/$hc", "", 1), validURL + "x", validURL + "/",
	} {
		c.assertUpgradeRejected(invalidURL, 404)
	}
	c.connect(validURL)
	c.assertUpgradeRejected(validURL, 409)

	withHC := strings.Replace(console, "/cc-", "/$hc/cc-", 1)
	c.sendRequest("POST", withHC+terminalsPath, "{}").assertStatus(404, "EndpointNotFound")
	c.connect(c.sendRequest("POST", console+terminalsPath, "{}", "Referer", withHC+"/terminals").SocketURI)
}

func TestConsole_RejectsInvalidRequests(t *testing.T) {
	c := startClient(t, emulator.Options{})
	console := c.provisionConsole()
	terminals := console + terminalsPath
	c.sendRequest("POST", terminals, "{}", "Authorization", "").assertStatus(401, "AuthenticationFailed")
	c.sendRequest("POST", terminals, "{}", "Content-Type", "text/plain").assertStatus(415, "UnsupportedMediaType")
	c.sendRequest("POST", terminals, "").assertStatus(400, "InvalidRequestContent")
	for url, code := range map[string]string{
		strings.Replace(terminals, "2019", "2020", 1):      "InvalidApiVersionParameter",
		strings.Replace(terminals, "cols=200", "cols=", 1): "InvalidParameter",
		strings.Replace(terminals, "bash", "zsh", 1):       "InvalidParameter",
	} {
		c.sendRequest("POST", url, "{}").assertStatus(400, code)
	}
	assertEqual(t, c.TerminalsOpened(), 0)
	id := c.sendRequest("POST", terminals, "{}").ID
	c.sendRequest("DELETE", console+"/terminals/"+id, "{}").assertStatus(404, "NotFound")
}

func TestMaxTerminals_LimitsOpenTerminals(t *testing.T) {
	c := startClient(t, emulator.Options{MaxTerminals: 1})
	s := c.openTerminal()
	c.sendRequest("POST", s.console+terminalsPath, "{}").assertStatus(400, "TooManyTerminals")
	assertNoError(t, s.Close())
	waitUntil(t, "the terminal ends", func() bool { return c.TerminalsOpen() == 0 })
	c.openTerminal()
	assertEqual(t, c.TerminalsOpened(), 2)
}

func TestRejectedUpgrades_RejectsFirstAttempts(t *testing.T) {
	c := startClient(t, emulator.Options{RejectedUpgrades: 2})
	console := c.provisionConsole()
	url := buildSocketURL(console, c.sendRequest("POST", console+terminalsPath, "{}").ID)
	c.assertUpgradeRejected(url, 404)
	c.assertUpgradeRejected(url, 404)
	c.connect(url).readUntil("Welcome")
}

func TestUpload_WritesToHome(t *testing.T) {
	c := startClient(t, emulator.Options{})
	console := c.provisionConsole()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("uploading-file", "notes.txt")
	assertNoError(t, err)
	_, err = file.Write([]byte("uploaded"))
	assertNoError(t, err)
	assertNoError(t, form.Close())
	url := console + "/terminals/" + c.sendRequest("POST", console+terminalsPath, "{}").ID + "/upload"
	c.sendRequest("POST", url, body.String(), "Content-Type", form.FormDataContentType()).assertStatus(200, "")
	data, err := os.ReadFile(c.Home() + "/notes.txt")
	assertNoError(t, err)
	assertEqual(t, string(data), "uploaded")
}
