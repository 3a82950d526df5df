package access

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// The environment variables that set the passwords.
const (
	AdminVariable   = "GODWIT_ADMIN_PASSWORD"
	ViewerVariable  = "GODWIT_VIEWER_PASSWORD"
	MonitorVariable = "GODWIT_MONITOR_PASSWORD"
)

// PasswordFile returns where the generated password of admin is kept.
func PasswordFile(dataFolder string) string { return filepath.Join(dataFolder, "admin.password") }

// ReadPassword returns the password in a file.
func ReadPassword(file string) (string, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	// Editors add a line end, and some a byte order mark.
	password := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	if password == "" {
		return "", fmt.Errorf("%s is empty; delete it, and the broker generates a password at its next start", file)
	}
	return password, nil
}

// EnsurePassword is ReadPassword, but first generates the file if there is none. Brokers that do so at once agree.
func EnsurePassword(file string) (string, error) {
	if password, err := ReadPassword(file); !errors.Is(err, fs.ErrNotExist) {
		return password, err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o750); err != nil {
		return "", err
	}
	draft, err := os.CreateTemp(filepath.Dir(file), ".password") // Its mode is 0600.
	if err != nil {
		return "", err
	}
	defer func() { _ = os.Remove(draft.Name()) }() // It is gone if it was renamed.
	_, err = fmt.Fprintln(draft, rand.Text())
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return "", err
	}
	// A link never replaces another broker's file, but some file systems have no links.
	if err := os.Link(draft.Name(), file); err != nil && !errors.Is(err, fs.ErrExist) {
		if err := os.Rename(draft.Name(), file); err != nil {
			return "", err
		}
	}
	return ReadPassword(file)
}
