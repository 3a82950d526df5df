package core

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/testkit"
)

// The linter lets a package that no rule names import any other.
func TestEachPackageIsSmallAndHasItsPlaceInTheOrder(t *testing.T) {
	const maxLines = 3500
	lines := map[string]int{}
	for _, file := range testkit.Must(filepath.Glob("*/*.go")) {
		if !strings.HasSuffix(file, "_test.go") {
			lines[filepath.Dir(file)] += bytes.Count(testkit.Must(os.ReadFile(file)), []byte("\n"))
		}
	}
	rules := testkit.Must(os.ReadFile("../../.golangci.yml"))
	for name, count := range lines {
		if count > maxLines {
			t.Errorf("%s has %d lines; split it, or move the new part to a package of its own", name, count)
		}
		if !regexp.MustCompile(`files: \["\*\*/internal/core/\S*\b` + name + `\b`).Match(rules) {
			t.Errorf("no rule in .golangci.yml says what %s may import", name)
		}
	}
}
