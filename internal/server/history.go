package server

import (
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/store/journal"
)

// describeStore tells the broker what history has to know before it stores anything.
func (s *Server) describeStore(parts *broker.Options) {
	parts.GroupFormat = func() int { return s.source.Status().Format }
	settings := s.options.Store
	if _, inDatabase := settings.Backend.(SQL); !inDatabase && !settings.Memory {
		parts.FreeBytes = func() (int64, error) { return journal.FreeBytes(settings.home()) }
	}
}
