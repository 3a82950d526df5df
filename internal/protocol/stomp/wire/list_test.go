package wire

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/godwit-mq/godwit/internal/message"
)

func TestAMixedListKeepsItsOrderInJSON(t *testing.T) {
	mixed := []any{"a", int32(1), "b"}
	if got := string(ElementOf(mixed).JSON()); got != `{"list":{"item":[{"string":"a"},{"int":1},{"string":"b"}]}}` {
		t.Errorf("it became %s", got)
	}
	sent := message.Map{{Name: "nested", Value: []any{mixed, nil, mixed, []any{"a", "b", true}}}}
	got, err := ParseMap(ElementOf(sent).JSON(), true)
	if diff := cmp.Diff(sent, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
