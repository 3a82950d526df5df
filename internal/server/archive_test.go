package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnArchiveOfGodwitsIsNotTakenForLevelDB(t *testing.T) {
	archive, levelDB := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(filepath.Join(archive, "000000000001-0a1b2c3d.log"), nil, 0o600))
	must(t, os.WriteFile(filepath.Join(levelDB, "0000000000000000.log"), nil, 0o600))
	if parts, err := (folders{archive}).parts(t.Context()); len(parts) > 0 || err != nil {
		t.Errorf("a start beside it finds %v, %v", parts, err)
	}
	if err := refuseArchive(archive); err == nil || !strings.Contains(err.Error(), "archiveDataLogs") {
		t.Errorf("an import of it ends with %v", err)
	}
	if _, err := (folders{levelDB}).parts(t.Context()); err == nil || !strings.Contains(err.Error(), "LevelDB") {
		t.Errorf("a start beside LevelDB ends with %v", err)
	}
}
