// Package driver runs jobs over a Cloud Shell terminal. It replaces the terminal's shell with the bash program in
// scripts/, and exchanges lines of ASCII with it: a request is VERB|TAG|ARGUMENT..., and its response is
// NONCE|TAG|FIELD...|.
//
// A command's output is never written to the terminal. It is written to files and encoded inside responses, so it
// cannot be parsed as a response. The entry point of the bash program is scripts/main.sh.
package driver

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/azshelter/azshelter/internal/azforkserver"
)

//go:embed scripts
var scripts embed.FS

// loaderFormat is the only line that is sent to the user's interactive shell. Unsetting HISTFILE keeps it out of the
// history. With -p, bash ignores exported functions and BASH_ENV. The nonce is printed in two halves, so that the
// terminal's echo of this line is not parsed as a response. gzip would read options from the user's GZIP variable.
const loaderFormat = ` unset HISTFILE; exec /bin/bash -p -c 'eval "$(PATH=/usr/bin:/bin; unset GZIP; stty raw -echo;` +
	` printf "\n%%s%%s|0|ok|.\n" %s %s >&2; timeout --foreground 60 head -c %d | base64 -d | gzip -d)"'` + "\n"

// getCompressedSource caches the compressed result of buildDriverSource.
var getCompressedSource = sync.OnceValue(func() []byte { return compressText(buildDriverSource()) })

// buildDriverSource returns the bash program, without the call of main.
func buildDriverSource() string {
	azClient := readScripts("az_client.py")
	azClientDigest := sha256.Sum256([]byte(azClient + azforkserver.Source))
	return readScripts("environment.sh") +
		formatAssignment("PRELUDE", readScripts("snapshot.sh", "traps.sh", "prelude.sh")) +
		formatAssignment("COLLECTOR", readScripts("collector.pl")) +
		formatAssignment("COLLECTOR_RETRY", readScripts("collector_retry.pl")) +
		formatAssignment("PWSH_LAUNCHER", readScripts("pwsh.sh")) +
		formatAssignment("PWSH_PRELUDE", readScripts("prelude.ps1")) +
		formatAssignment("AZ_CLIENT", azClient) +
		formatAssignment("AZ_FORK_SERVER", azforkserver.Source) +
		formatAssignment("AZ_CLIENT_VERSION", hex.EncodeToString(azClientDigest[:4])) +
		readScripts("process.sh", "store.sh", "spill.sh", "restore.sh", "session.sh", "az_client.sh", "job.sh",
			"responses.sh", "main.sh")
}

// compressText returns text as one gzip member. gzip decompresses concatenated members as one stream.
func compressText(text string) []byte {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	// Writes to a bytes.Buffer cannot fail.
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return buffer.Bytes()
}

// commentLinePattern matches a line that contains only a comment, in bash and in Perl.
var commentLinePattern = regexp.MustCompile(`(?m)^ *#.*\n`)

// readScripts concatenates the named files of scripts/. It omits the comment lines of bash and Perl files, which
// would be uploaded for each connection, and in the prelude also copied and parsed for each job.
func readScripts(names ...string) string {
	var source []byte
	for _, name := range names {
		content, err := scripts.ReadFile("scripts/" + name)
		if err != nil {
			panic("bug: " + err.Error())
		}
		if extension := path.Ext(name); extension == ".sh" || extension == ".pl" {
			content = commentLinePattern.ReplaceAll(content, nil)
		}
		source = append(source, content...)
	}
	return string(source)
}

// formatAssignment returns a bash statement that assigns value to variable.
func formatAssignment(variable, value string) string {
	quoted, err := syntax.Quote(value, syntax.LangBash)
	if err != nil {
		panic("bug: " + err.Error())
	}
	return variable + "=" + quoted + "\n"
}

// Start starts a driver in a new terminal, and closes the terminal on failure. The new driver terminates the previous
// driver that had the same clientID. The connection fails with ErrResponseTimeout if the terminal sends nothing for
// responseTimeout while a request is pending.
func Start(ctx context.Context, terminal io.ReadWriteCloser, clientID string, responseTimeout time.Duration) (*Conn, error) {
	c := newConn(terminal, rand.Text(), responseTimeout)
	if err := c.loadDriver(ctx, clientID); err != nil {
		c.fail(err)
		c.Close()
		return nil, err
	}
	return c, nil
}

// loadDriver sends the loader and the driver's source, and sets c.storeID and c.initialSessionDigests.
func (c *Conn) loadDriver(ctx context.Context, clientID string) error {
	mainCall := fmt.Sprintf("main %s %s %s\n", c.nonce, newRandomID(storeIDLength), clientID)
	source := base64.StdEncoding.EncodeToString(slices.Concat(getCompressedSource(), compressText(mainCall)))

	// The loader responds once the terminal is in raw mode. In canonical mode it would truncate long lines.
	loader := fmt.Sprintf(loaderFormat, c.nonce[:8], c.nonce[8:], len(source))
	if _, err := c.roundTrip(ctx, bootstrapTag, loader); err != nil {
		return err
	}
	r, err := c.roundTrip(ctx, bootstrapTag, source)
	if err != nil {
		return err
	}
	if err := r.readError(); err != nil {
		return err
	}
	c.storeID = r.readString()
	c.initialSessionDigests, err = decodeResponse(c, r, (*response).readSessionDigests)
	return err
}

func newRandomID(length int) string {
	return strings.ToLower(rand.Text()[:length])
}
