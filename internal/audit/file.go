package audit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// file is opened for each line, so it can be rotated by renaming it at any time, without a signal.
type file string

func (path file) Write(line []byte) (int, error) {
	opened, err := os.OpenFile(string(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return 0, err
	}
	n, err := opened.Write(line)
	return n, errors.Join(err, opened.Close())
}

// Check makes the file and its folder if need be, and returns why it cannot be written.
func (o Options) Check() error {
	if o.File == "" {
		return nil
	}
	err := os.MkdirAll(filepath.Dir(o.File), 0o750)
	if err == nil {
		_, err = file(o.File).Write(nil)
	}
	if err != nil {
		return fmt.Errorf("the file of auditPlugin: %w", err)
	}
	return nil
}
