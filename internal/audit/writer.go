package audit

import (
	"errors"
	"io"
	"os"
)

// File appends to the file that has this name at the time, so it can be rotated. If the file ends in a
// torn line, which a full disk or a crash of any process can leave, Write terminates that line first.
type File string

func (f File) Write(line []byte) (int, error) {
	file, err := os.OpenFile(string(f), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	writer := lineWriter{out: file, isLineOpen: hasTornLine(file)}
	size, err := writer.Write(line)
	return size, errors.Join(err, file.Close())
}

// hasTornLine opens the file again because a log may be a FIFO or write-only, and so cannot be opened with O_RDWR.
func hasTornLine(file *os.File) bool {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	readable, err := os.Open(file.Name())
	if err != nil {
		return false
	}
	defer readable.Close()
	var last [1]byte
	_, err = readable.ReadAt(last[:], info.Size()-1)
	return err == nil && last[0] != '\n'
}

// lineWriter starts a new line after a partial write, so that the next record can be parsed.
type lineWriter struct {
	out        io.Writer
	isLineOpen bool
}

func (w *lineWriter) Write(line []byte) (int, error) {
	data := line
	if w.isLineOpen {
		data = append([]byte{'\n'}, line...) // One write, so that another process cannot append in between.
	}
	size, err := w.out.Write(data)
	if size > 0 {
		w.isLineOpen = data[size-1] != '\n'
	}
	return max(0, size-(len(data)-len(line))), err
}
