package chaos

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// releaseVariable names an earlier release's program, for a test that is in its namespace.
const releaseVariable = "GODWIT_CHAOS_RELEASE"

// release returns the program of a commit, and is called before isolate. It builds that from the repository, without
// a download, and keeps it in the user's cache. If the commit or one of its modules is not at hand, it skips the test,
// unless -upgrade-from has asked for it.
func release(t *testing.T, commit string) (binary string) {
	if binary = os.Getenv(releaseVariable); binary != "" {
		return binary
	}
	hash, err := command(t, "git", "rev-parse", "--verify", "--end-of-options", commit+"^{commit}").Output()
	if err != nil {
		giveUp(t, "this test needs git, and the commit %s: %v", commit, err)
	}
	commit = string(bytes.TrimSpace(hash))
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = t.TempDir()
	}
	binary = filepath.Join(cache, "godwit-chaos", commit+"-"+runtime.Version())
	if _, err := os.Stat(binary); err != nil {
		buildCommit(t, commit, binary)
	}
	t.Setenv(releaseVariable, binary)
	return binary
}

func giveUp(t *testing.T, format string, arguments ...any) {
	t.Helper()
	if *previous != "" {
		t.Fatalf(format, arguments...)
	}
	t.Skipf(format, arguments...)
}

func buildCommit(t *testing.T, commit, binary string) {
	source := t.TempDir()
	archive := filepath.Join(source, "source.tar")
	finish(t, command(t, "git", "-C", "../..", "archive", "--output", archive, commit))
	finish(t, command(t, "tar", "-xf", archive, "-C", source))
	offline := append(os.Environ(), "CGO_ENABLED=0", "GOPROXY=off", "GOWORK=off")
	list := command(t, "go", "list", "-buildvcs=false", "-deps", "./cmd/godwit")
	var complaint bytes.Buffer
	list.Dir, list.Env, list.Stderr = source, offline, &complaint
	if list.Run() != nil {
		giveUp(t, "this test needs the modules of %s; run `go mod download` on that commit:\n%s", commit, &complaint)
	}
	// A build that is cut short must not pass for the program.
	unfinished := binary + "." + filepath.Base(filepath.Dir(source))
	build := command(t, "go", "build", "-buildvcs=false", "-o", unfinished, "./cmd/godwit")
	build.Dir, build.Env = source, offline
	finish(t, build)
	must(t, os.Rename(unfinished, binary))
}
