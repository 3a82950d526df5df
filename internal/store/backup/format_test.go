package backup

import (
	"strings"
	"testing"
)

func TestABackupOfANewerVersionIsRefusedAsSuch(t *testing.T) {
	if _, err := Verify(t.Context(), strings.NewReader(magic+"\x02"), nil); err == nil || !strings.Contains(err.Error(), "has version 2") {
		t.Errorf("it ended with %v", err)
	}
}
