package kahadb

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// The names that ActiveMQ gives.
const (
	messageIndex   = "db.data"
	schedulerIndex = "scheduleDB.data"
	decisionFolder = "txStore"
	lockFile       = "lock"
	// These are of mKahaDB's filter for all destinations, in later and in early versions.
	catchAllFolder, oldCatchAllFolder = "#210", "0"
)

// maxFolderName is the length to which mKahaDB cuts the name of a folder, from the front.
const maxFolderName = 64

// isOfMKahaDB reports whether an entry of a folder may be one of mKahaDB's stores.
func isOfMKahaDB(entry fs.DirEntry) bool {
	name := entry.Name()
	return !entry.Type().IsRegular() && (name == decisionFolder || name == catchAllFolder || name == oldCatchAllFolder ||
		strings.HasPrefix(name, "queue#") || strings.HasPrefix(name, "topic#") || len(name) == maxFolderName)
}

// ErrLocked is the cause of the error about a folder that ActiveMQ is using.
var ErrLocked = errors.New("ActiveMQ holds its lock")

// Folder holds one journal.
type Folder struct {
	Path string
	// Within is the folder that was searched: Path itself, or that of an mKahaDB.
	Within string
	// index is the name of the index, or empty. logs are the numbers of the logs, which ascend.
	index string
	logs  []int32
}

// decides reports whether this is where mKahaDB notes the outcome of transactions that span its stores.
func (f Folder) decides() bool { return f.Path != f.Within && filepath.Base(f.Path) == decisionFolder }

// HoldsMessages reports whether the folder has the index of queues and topics.
func (f Folder) HoldsMessages() bool { return f.index == messageIndex }

func logName(number int32) string { return fmt.Sprintf("db-%d.log", number) }

// Find returns the journals in the folders, and in those that mKahaDB makes below them. A folder need not exist.
func Find(paths []string) (found []Folder, _ error) {
	var searched []fs.FileInfo
	for _, path := range paths {
		status, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		// A link, or a file system that ignores case, gives a folder two names.
		if slices.ContainsFunc(searched, func(other fs.FileInfo) bool { return os.SameFile(status, other) }) {
			continue
		}
		searched = append(searched, status)
		if found, err = search(found, path, path); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func search(found []Folder, path, within string) ([]Folder, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	folder := Folder{Path: path, Within: within}
	for _, entry := range entries {
		name := entry.Name()
		number, _ := strconv.ParseInt(strings.TrimSuffix(strings.TrimPrefix(name, "db-"), ".log"), 10, 32)
		switch {
		case number > 0 && name == logName(int32(number)):
			folder.logs = append(folder.logs, int32(number))
		case name == messageIndex || name == schedulerIndex:
			folder.index = name
		case path == within && isOfMKahaDB(entry):
			if found, err = search(found, filepath.Join(path, name), within); err != nil {
				return nil, err
			}
		}
	}
	slices.Sort(folder.logs)
	if folder.index != "" || len(folder.logs) > 0 {
		found = append(found, folder)
	}
	return found, nil
}

// Fingerprint changes whenever ActiveMQ runs on the folder, and stays the same in a copy of it. It is quick to take:
// each start and stop rewrites the header of the index, and each checkpoint its first page. Without an index, it is the
// last logs that show a start.
func (f Folder) Fingerprint() (string, error) {
	const lastLogs = 3 // The one in use may be followed by a compacted and a preallocated one.
	sum := sha256.New()
	if f.index != "" {
		if err := copyFile(sum, filepath.Join(f.Path, f.index), pageFileHeaderBytes+usualPageBytes); err != nil {
			return "", err
		}
	}
	for i, number := range f.logs {
		path, contents := filepath.Join(f.Path, logName(number)), crc32.NewIEEE()
		status, err := os.Stat(path)
		if err == nil && f.index == "" && i >= len(f.logs)-lastLogs {
			err = copyFile(contents, path, status.Size())
		}
		if err != nil {
			return "", err
		}
		sum.Write(fmt.Appendln(nil, number, status.Size(), contents.Sum32()))
	}
	return fmt.Sprintf("kahadb1:%.16x", sum.Sum(nil)), nil
}

func copyFile(to io.Writer, path string, limit int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, io.LimitReader(file, limit))
	return errors.Join(err, file.Close())
}

// Lock fails if ActiveMQ is running on the folders. Otherwise it shares those locks whose files ActiveMQ has left, which
// holds off a standby until release is called.
func Lock(folders []Folder) (release func() error, _ error) {
	var held []*os.File
	release = func() (err error) {
		for _, file := range held {
			err = errors.Join(err, file.Close())
		}
		return err
	}
	var paths []string
	for _, folder := range folders {
		paths = append(paths, folder.Within, folder.Path)
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		file, err := os.Open(filepath.Join(path, lockFile))
		if err == nil {
			held = append(held, file)
			err = shareLock(file)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, errors.Join(fmt.Errorf("%s: %w", path, err), release())
		}
	}
	return release, nil
}
