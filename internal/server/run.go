package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"reflect"
	"time"

	"github.com/godwit-mq/godwit/internal/audit"
	"github.com/godwit-mq/godwit/internal/store"
)

// awayPause is how long a broker that could not read its store leaves that to the other standbys.
const awayPause = 500 * time.Millisecond

// Run serves the options that load returns until the context ends or the store fails, and stands by whenever another
// broker is the master. It loads the options again when a signal comes, or one of their files changes.
// Even with an error, load returns the Files that it looked at.
func Run(ctx context.Context, load func() (Options, error), reloads <-chan os.Signal, log *slog.Logger) error {
	options, err := load()
	if err != nil {
		return err
	}
	for {
		watched := stamp(options.Files, nil)
		s, err := standBy(options, log)
		if err != nil {
			return err
		}
		s.restarts = make(chan chan<- error)
		err = s.run(ctx, s.acquire(ctx, 0), load, reloads, watched)
		next, restarting := errors.AsType[*restart](err)
		if !restarting {
			return err
		}
		options = next.options
	}
}

// restart is what run returns when it has closed its server for one with new options.
type restart struct{ options Options }

func (*restart) Error() string { return "an operator has asked for a restart" }

// closeForRestart tells the operator whether the configuration can be served. If not, it returns nil, and the server goes on.
func (s *Server) closeForRestart(load func() (Options, error), answer chan<- error) error {
	options, err := load()
	if err == nil {
		err = options.Audit.Check()
	}
	answer <- err
	if err != nil {
		return nil //nolint:nilerr // The operator has been told.
	}
	s.log.Info("the broker is restarting, as an operator has asked")
	if err := s.Close(); err != nil {
		return err
	}
	return &restart{options}
}

// Run does what the function Run does for a server that Start has returned, and closes it.
func (s *Server) Run(ctx context.Context, load func() (Options, error)) error {
	return s.run(ctx, nil, load, nil, stamp(s.options.Files, nil))
}

func (s *Server) run(ctx context.Context, acquired <-chan func() error, load func() (Options, error), reloads <-chan os.Signal,
	watched map[string]fileStamp) (err error) {
	options, log := s.options, s.log
	for checkPeriod := options.CheckPeriod; ; {
		var check <-chan time.Time
		if checkPeriod > 0 {
			check = time.After(checkPeriod)
		}
		// While the store is awaited, it is the wait that ends with the context.
		done, stopped, quit := ctx.Done(), s.stopped, s.quit
		if acquired != nil {
			done, stopped, quit = nil, nil, nil
		}
		var cause string
		select {
		case lead := <-acquired:
			acquired, err = nil, lead()
			switch {
			case err == nil || ctx.Err() != nil && errors.Is(err, ctx.Err()):
			case s.lostStoreWhileStarting(err):
				log.Warn("the broker could not start, and stands by", "reason", err)
				acquired = s.acquire(ctx, awayPause)
			default:
				return errors.Join(err, s.Close())
			}
			continue
		case <-done:
			log.Info("the broker is stopping")
			return s.Close()
		case <-quit:
			log.Info("the broker is stopping, as an operator has asked")
			return s.Close()
		case answer := <-s.restarts:
			if err := s.closeForRestart(load, answer); err != nil {
				return err
			}
			continue
		case reason := <-stopped:
			if err = s.stepDown(func() {}); !errors.Is(err, reason) {
				err = errors.Join(reason, err)
			}
			if !errors.Is(reason, store.ErrDeposed) {
				return errors.Join(fmt.Errorf("the store has failed: %w", err), s.Close())
			}
			log.Warn("the broker has closed its connectors, and stands by", "reason", reason)
			acquired = s.acquire(ctx, 0)
			continue
		case <-reloads:
			cause = "a signal"
		case <-check:
			cause = "a changed file"
			if maps.Equal(watched, stamp(options.Files, nil)) {
				continue
			}
		}
		// Stamps from before the reading show a file that is written during it as changed.
		watched = stamp(options.Files, nil)
		if options, err = load(); err == nil {
			err = s.Reload(options)
		}
		s.audit.Record(audit.Event{Action: "reload", Err: err, Routine: true}, "cause", cause)
		if watched = stamp(options.Files, watched); err != nil {
			log.Error("the configuration was not reloaded, and the old settings stay in force", "error", err)
			continue
		}
		checkPeriod = options.CheckPeriod
		log.Info("the configuration was reloaded")
	}
}

// lostStoreWhileStarting reports whether a start has failed only because the store was away or went to another master.
// It takes the reason for which that store has stopped, as that does not concern the next.
func (s *Server) lostStoreWhileStarting(err error) bool {
	if err == nil {
		return false
	}
	select {
	case reason := <-s.stopped:
		return errors.Is(reason, store.ErrDeposed)
	default:
		return errors.Is(err, store.ErrAway)
	}
}

// acquire waits for the store in the background, after a pause. What it then sends starts the broker, or says why it cannot.
func (s *Server) acquire(ctx context.Context, pause time.Duration) <-chan func() error {
	result := make(chan func() error, 1)
	go func() {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		acquired, err := s.acquireStore(ctx)
		result <- func() error {
			if err != nil {
				return err
			}
			return s.lead(acquired)
		}
	}()
	return result
}

// fileStamp changes when a file does. It is zero for a file that cannot be seen.
type fileStamp struct{ modified, size int64 }

// stamp returns the stamps of the files: the known one, or else the present one.
func stamp(files []string, known map[string]fileStamp) map[string]fileStamp {
	stamps := map[string]fileStamp{}
	for _, file := range files {
		current, found := known[file]
		if !found {
			if status, err := os.Stat(file); err == nil {
				current = fileStamp{status.ModTime().UnixNano(), status.Size()}
			}
		}
		stamps[file] = current
	}
	return stamps
}

// Reload applies new options without ending a connection, or else changes nothing.
// It logs the changes that take effect only at the next start.
func (s *Server) Reload(options Options) error {
	running, settings := s.options.Broker, s.settings(options)
	settings.Name, settings.ID = running.Name, running.ID
	if err := s.apply(settings, options); err != nil {
		return err
	}
	s.site.reload(options)
	for sslContext, keys := range options.OwnKeys {
		s.renewedOwnKeys.Store(sslContext, keys)
	}
	for _, part := range []struct {
		setting         string
		running, wanted any
	}{
		{"brokerName", running.Name, options.Broker.Name},
		{"brokerId", running.ID, options.Broker.ID},
		{"dataDirectory", s.options.DataDirectory, options.DataDirectory},
		{"persistenceAdapter", s.options.Store, options.Store},
		// The limits themselves change at once, but the size of the files in which space comes back does not.
		{"storeUsage", true, s.fitsSegments(s.options.Store.SegmentBytes, running.Limits.StoreBytes, settings.Limits.StoreBytes)},
		{"tempUsage", true, s.fitsSegments(0, running.Limits.TempBytes, settings.Limits.TempBytes)},
		{"the HTTP port", s.options.HTTP.fixed(), options.HTTP.fixed()},
		{"transportConnectors", s.options.Connectors, options.Connectors},
		{"mirror", s.options.Mirror, options.Mirror},
		{"networkConnectors", s.options.Networks, options.Networks},
	} {
		if !reflect.DeepEqual(part.running, part.wanted) {
			s.log.Warn("a change needs a restart", "setting", part.setting)
		}
	}
	return nil
}
