package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// archive keeps segments that the journal is about to give up. The zero archive keeps none.
type archive struct{ from, to string }

func (a archive) enabled() bool { return a.to != "" }

// keep puts a sealed segment in the archive, durably, and leaves it in the journal too. The name has the segment's salt,
// which tells it from its rewritten forms and from the segments of other journals.
func (a archive) keep(number uint64) (err error) {
	if !a.enabled() {
		return nil
	}
	source, err := os.Open(filepath.Join(a.from, segmentName(number)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	header, err := readFileHeader(osFile{source}, segmentFile, number)
	if errors.Is(err, errBadHeader) {
		header = newSegmentHeader(number)
	} else if err != nil {
		return err
	}
	target := filepath.Join(a.to, numberedName(number, fmt.Sprintf("-%08x%s", header.salt, segmentSuffix)))
	err = os.Link(source.Name(), target)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		if err := copyFile(source, target); err != nil {
			return fmt.Errorf("archive %s: %w", segmentName(number), err)
		}
	}
	return syncDirectory(a.to)
}

// copyFile gives target its name only when it is whole and synced.
func copyFile(source io.Reader, target string) error {
	copied, err := os.OpenFile(target+temporarySuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o640)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	if err = errors.Join(err, copied.Sync(), copied.Close()); err != nil {
		return errors.Join(err, os.Remove(copied.Name()))
	}
	return os.Rename(copied.Name(), target)
}
