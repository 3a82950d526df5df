package server

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// pairingFile is in both ActiveMQ's folder and Godwit's, with the same contents, if machines could share just one of them.
const pairingFile = "godwit.id"

// checkPairing refuses a journal other than the one that an earlier master has used with ActiveMQ's folder.
func (s Store) checkPairing() error {
	shared := filepath.Join(s.Foreign[0], pairingFile)
	theirs, err := os.ReadFile(shared)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(theirs) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	ours, err := os.ReadFile(filepath.Join(s.home(), pairingFile))
	if errors.Is(err, fs.ErrNotExist) || err == nil && !bytes.Equal(ours, theirs) {
		return fmt.Errorf("%s has been used with another journal than the one in %s: have all brokers share that folder too; "+
			"if the other journal is gone for good, delete %s", s.Foreign[0], s.home(), shared)
	}
	return err
}

// mayBeSharedApart reports whether machines could share ActiveMQ's folder, and not Godwit's.
func (s Store) mayBeSharedApart() bool {
	if _, err := os.Lstat(s.Foreign[0]); errors.Is(err, fs.ErrNotExist) {
		return false
	}
	leadsElsewhere := func(folder string) bool {
		status, err := os.Lstat(folder)
		return !errors.Is(err, fs.ErrNotExist) && (err != nil || !status.IsDir() || isMountPoint(folder))
	}
	return leadsElsewhere(s.home()) || filepath.Dir(s.home()) != s.Foreign[0] && leadsElsewhere(s.Foreign[0])
}

// pair writes the pairing files, if they are needed and missing.
func (s Store) pair() error {
	shared := filepath.Join(s.Foreign[0], pairingFile)
	if status, err := os.Stat(shared); err == nil && status.Size() > 0 || !s.mayBeSharedApart() {
		return nil
	}
	id := []byte("1 " + rand.Text() + "\n")
	if err := writeDurably(filepath.Join(s.home(), pairingFile), id); err != nil {
		return err
	}
	return writeDurably(shared, id)
}

func writeDurably(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_SYNC, 0o640)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
