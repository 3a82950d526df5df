package journal

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

func TestEveryMessageThatLeavesTheJournalIsInTheArchive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := simulatedOptions(4096)
		options.Directory, options.ArchiveDirectory = t.TempDir(), filepath.Join(t.TempDir(), "archive")
		j, err := Open(options)
		if err != nil {
			t.Fatal(err)
		}
		d := storetest.Drive(t, j)
		d.Define(1)
		body := func(i int) string { return fmt.Sprintf("<%d>%s", i, strings.Repeat("x", 500)) }
		for i := range 60 {
			// The few that stay have their segments rewritten, and the other segments are emptied.
			if key := d.Send(body(i), 1); i%20 != 0 {
				d.Remove(store.Ref{Backlog: 1, Key: key})
			}
		}
		time.Sleep(time.Minute)
		if d.Stop(); j.Usage() > 4096 {
			t.Errorf("the journal still has %d bytes", j.Usage())
		}
		var archived []byte
		names, _ := filepath.Glob(filepath.Join(options.ArchiveDirectory, "*.log"))
		for _, name := range names {
			data, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			archived = append(archived, data...)
		}
		for i := range 60 {
			if !bytes.Contains(archived, []byte(body(i))) {
				t.Errorf("message %d is in none of %d archived segments", i, len(names))
			}
		}
	})
}

func TestACopyForTheArchiveIsWhole(t *testing.T) {
	target := filepath.Join(t.TempDir(), "copy")
	if err := copyFile(strings.NewReader("segment"), target); err != nil {
		t.Fatal(err)
	}
	if data, err := os.ReadFile(target); err != nil || string(data) != "segment" {
		t.Errorf("the copy holds %q: %v", data, err)
	}
}
