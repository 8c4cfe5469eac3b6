package programs

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/azshelter/azshelter/internal/paths"
)

const (
	// maxHeaderBytes is BINPRM_BUF_SIZE: how much of a #! line the kernel reads.
	maxHeaderBytes     = 256
	maxLoaderPathBytes = 4096
)

var loaderNamePattern = regexp.MustCompile(`^(ld[-.].*so.*|libc\.so)$`)

// ReadInterpreter returns the fields of the #! line of the script at path, or nil if path is not a script.
func ReadInterpreter(path string) []string {
	header, isScript := bytes.CutPrefix(readHeader(path), []byte("#!"))
	if !isScript {
		return nil
	}
	line, _, _ := bytes.Cut(header, []byte("\n"))
	return strings.Fields(string(line))
}

// openNonblocking uses O_NONBLOCK so that opening a FIFO does not wait for a writer.
func openNonblocking(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// readHeader returns up to maxHeaderBytes from the start of the regular file at path.
func readHeader(path string) []byte {
	file, err := openNonblocking(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	header, _ := io.ReadAll(io.NewSectionReader(file, 0, maxHeaderBytes))
	return header
}

// readDynamicLoader returns the resolved PT_INTERP path of the ELF binary at path. It returns "" if there is none,
// or if its name does not match loaderNamePattern.
func readDynamicLoader(path string) string {
	file, err := openNonblocking(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	binary, err := elf.NewFile(file)
	if err != nil {
		return ""
	}
	for _, segment := range binary.Progs {
		if segment.Type != elf.PT_INTERP {
			continue
		}
		content, _ := io.ReadAll(io.LimitReader(segment.Open(), maxLoaderPathBytes))
		loader := paths.Resolve(paths.JoinUncleaned("/", strings.TrimRight(string(content), "\x00")))
		if loaderNamePattern.MatchString(filepath.Base(loader)) {
			return loader
		}
	}
	return ""
}
