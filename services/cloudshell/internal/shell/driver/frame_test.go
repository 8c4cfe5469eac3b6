package driver

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

const testNonce = "NONCE"

// scanAll passes output to a scanner in chunks of chunkBytes, and returns each frame's tag and fields.
func scanAll(output []byte, chunkBytes int) (frames [][]string, err error) {
	scanner := frameScanner{nonce: testNonce}
	for chunk := range slices.Chunk(output, chunkBytes) {
		err = scanner.scan(chunk, func(tag string, r *response) {
			frames = append(frames, append([]string{tag}, r.fields...))
		})
		if err != nil {
			break
		}
	}
	return frames, err
}

func encodeCompressed(data []byte) string {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	_, _ = writer.Write(data)
	_ = writer.Close()
	return "z" + base64.StdEncoding.EncodeToString(buffer.Bytes())
}

func TestFrameScanner_SkipsNoiseAndStatusBlocks(t *testing.T) {
	fields := rapid.SliceOfN(rapid.StringMatching(`[a-z0-9%+/=. ]*`), 1, 5)
	noise := rapid.SampledFrom([]string{
		"", "Welcome\r\n", "user [ ~ ]$ \x1b[?2004l", "OTHER|1|ok|.\n", "NON CE|0|ok|.\n", "\xff\x00",
	})
	rapid.Check(t, func(t *rapid.T) {
		expected := rapid.SliceOfN(fields, 1, 5).Draw(t, "frames")
		var output []byte
		for _, frame := range expected {
			line := testNonce + "|" + strings.Join(frame, "|") + "|.\n"
			if index := rapid.IntRange(-1, len(line)).Draw(t, "block"); index >= 0 {
				line = line[:index] + "ie_us{\n}ie_ue" + line[index:]
			}
			output = append(output, noise.Draw(t, "noise")+line...)
		}
		got, err := scanAll(output, rapid.IntRange(1, 64).Draw(t, "chunk"))
		if diff := cmp.Diff(expected, got); err != nil || diff != "" {
			t.Fatalf("error %v, frames (-expected +got):\n%s", err, diff)
		}
	})
}

func TestFrameScanner_RejectsMalformedOutput(t *testing.T) {
	for name, output := range map[string]string{
		"newline inside a frame": testNonce + "|1|abc noise\ndef|.\n",
		"oversized line":         strings.Repeat("x", maxFrameBytes+1),
		"oversized status block": "ie_us" + strings.Repeat("x", maxStatusBlockBytes),
	} {
		if frames, err := scanAll([]byte(output), 4096); err == nil || len(frames) > 0 {
			t.Errorf("%s: got %q and %v", name, frames, err)
		}
	}
}

func TestReadSnapshot_RejectsMalformedFields(t *testing.T) {
	for fields, isValid := range map[string]bool{
		"ended|0|5||3|thi%0A|2|" + encodeCompressed([]byte("ab")): true,
		"ended|0|5||3|thi%0Anoise|0|t":                            false,
		"ended|0|5||4|thi%0A|0|t":                                 false,
		"ended|0|5||3|thi%0|0|t":                                  false,
		"ended|0|5||0|t":                                          false,
		"ended|0|5||0|t|0|t|more":                                 false,
		"ended|x|5||0|t|0|t":                                      false,
		"unknown|0|5||0|t|0|t":                                    false,
		"ended|0|5||0|t|2|" + encodeCompressed([]byte("ab"))[:25]: false,
		"ended|0|5||0|t|9999999|" + encodeCompressed(make([]byte, 100*PageBytes)): false,
	} {
		r := &response{fields: strings.Split(fields, "|")}
		r.readSnapshot(0, PageBytes)
		if err := r.checkComplete(); (err == nil) != isValid {
			t.Errorf("%.60s: got %v", fields, err)
		}
	}
}

// FuzzFrames checks that the parser never panics, that its result does not depend on the chunk size, and that
// accepted frames are consistent.
func FuzzFrames(f *testing.F) {
	f.Add([]byte("$ NONCE|1|ended|0|5|,saved,unexported=a%5Fb|3|thi%0A|2|"+encodeCompressed([]byte("ab"))+"|.\r\n"), uint8(3))
	f.Add([]byte("NONie_us{}ie_ueCE|2|aaaaaa-aaaaaaaaaa|running|0|5||9|0|ZWNobw==|.\nNONCE|.\n"), uint8(0))
	f.Fuzz(func(t *testing.T, output []byte, chunkBytes uint8) {
		whole, wholeErr := scanAll(output, len(output)+1)
		chunks, chunksErr := scanAll(output, int(chunkBytes)+1)
		if !cmp.Equal(whole, chunks) || (wholeErr == nil) != (chunksErr == nil) {
			t.Fatalf("whole: %q, %v; in chunks: %q, %v", whole, wholeErr, chunks, chunksErr)
		}
		for _, frame := range whole {
			r := &response{fields: frame[1:]}
			for _, page := range r.readSnapshot(0, PageBytes).Streams {
				if r.checkComplete() == nil && int64(len(page.Data)) != min(page.TotalBytes, PageBytes) {
					t.Fatalf("%q: accepted %d bytes of %d", frame, len(page.Data), page.TotalBytes)
				}
			}
			r = &response{fields: frame[1:]}
			for _, job := range r.readJobList() {
				if r.checkComplete() == nil && strings.ContainsAny(string(job.Job), "|/. \n") {
					t.Fatalf("accepted the id %q", job.Job)
				}
			}
		}
	})
}
