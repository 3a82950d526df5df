package message

import (
	"regexp"
	"strconv"
	"testing"
)

// Apache.NMS makes the GUID of its resource manager from the broker's id in this way.
func TestNewIDsDifferAndHaveTheNumbersThatNMSReads(t *testing.T) {
	shape, seen := regexp.MustCompile(`^ID:\w+-(\d+)-(\d+)-(\d+):(\d+)$`), map[string]bool{}
	for range 1000 {
		id := NewID()
		parts := shape.FindStringSubmatch(id)
		if parts == nil || seen[id] {
			t.Fatalf("%s has the wrong shape, or came twice", id)
		}
		seen[id] = true
		for i, bits := range []int{32, 64, 16, 16} {
			if _, err := strconv.ParseInt(parts[i+1], 10, bits); err != nil {
				t.Fatalf("%s: %v", id, err)
			}
		}
	}
}
