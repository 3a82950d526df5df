package admin

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestTheFolderIsTheSumOfItsParts(t *testing.T) {
	root := t.TempDir()
	for name, bytes := range map[string]int{"password": 1, "journal/1": 20, "journal/2": 20, "journal/reserve": 300, "spool/1": 4000} {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, make([]byte, bytes), 0o600))
	}
	folder := measureFolder(root)
	same(t, "bytes", folder.Bytes, 4341)
	sameList(t, "parts", folder.Parts, FolderPart{"spool", false, 4000}, FolderPart{"journal/reserve", true, 300}, FolderPart{"journal", false, 40}, FolderPart{".", false, 1})
}

func TestStatusCodesTellCausesApart(t *testing.T) {
	for cause, want := range map[string]string{
		"HTTP 503 for order 123": "HTTP 503 for order #", "status code: 400": "status code: 400", "error 123456": "error #",
	} {
		same(t, "cause", generalize(cause), want)
	}
}

func TestAMoveSaysThatItsSourceWasDeleted(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		c.send(stepMessages+5, "from")
		done, err := r.Move(t.Context(), queueNamed("from"), Selection{All: true}, named("to"), func(Progress) { _ = r.DeleteDestination(named("from")) })
		if !errors.Is(err, ErrConflict) || done.Done != stepMessages {
			t.Errorf("moved %+v, with the error %v", done, err)
		}
	})
}
