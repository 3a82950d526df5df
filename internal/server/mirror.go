package server

import (
	"context"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/mirror"
	"github.com/godwit-mq/godwit/internal/store/replicated"
)

// Mirror makes the broker part of one of two sites. Its fields are as those of mirror.Options.
type Mirror struct {
	Bind       string
	OtherSite  []string
	Secret     string
	FirstRole  mirror.Role
	StartAlone bool
}

// openMirror is for a server that runs a broker. Commands such as restore use the store as it is.
func (s *Server) openMirror() error {
	m := s.options.Mirror
	if m == nil {
		return nil
	}
	key, err := replicated.KeyOf(m.Secret)
	if err != nil {
		return err
	}
	s.mirror, err = mirror.New(s.source, mirror.Options{
		Bind: m.Bind, OtherSite: m.OtherSite, Key: key, FirstRole: m.FirstRole, StartAlone: m.StartAlone, Logger: s.log,
	})
	return err
}

// acquireStore waits until this broker is the master of a site that serves.
func (s *Server) acquireStore(ctx context.Context) (store.Store, error) {
	if s.mirror != nil {
		return s.mirror.Acquire(ctx, s.stop)
	}
	return s.source.Acquire(ctx, s.stop)
}
