package core

import (
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/store"
)

func TestADefinitionOfANewerVersionStopsTheStart(t *testing.T) {
	newer := &disk{durable: []store.Batch{{Defines: []store.Definition{{Backlog: 1, Data: []byte(`{"version":2,"kind":"queue"}`)}}}}}
	if _, err := New(broker.Options{Settings: policy.DefaultSettings(), Store: newer, Logger: silent}); err == nil || !strings.Contains(err.Error(), "its version is 2") {
		t.Errorf("the start ended with %v", err)
	}
}
