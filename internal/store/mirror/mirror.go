// Package mirror keeps a copy of a store at a second site, asynchronously, and decides which of the two sites serves.
//
// A Site stands between a store.Source and the broker. On the source it passes every call through, and keeps the changes
// for the mirror in a bounded buffer (changes.go). Ten times a second it appends an empty batch. When that completes, all
// before it is durable, so it sends those changes and then a point: a moment up to which the mirror is complete (feed.go).
// The mirror answers nothing, so distance costs only its one-way delay.
//
// Each connection begins with a copy, and so does each overflow of the buffer. Sequence numbers only rise, and a key is
// never added again, so a copy needs only the definitions, the keys, and the messages after the mirror's last.
//
// The mirror stores new messages and backlogs as they come. It holds back all that would change what it had at the last
// point, until the next. A promotion takes the new things out again, and so always yields the store of a point (follow.go).
//
// The invariants:
//
//   - No call of the broker's waits for the other site, and nothing is kept on the source's disk for it.
//   - A site's role is in its store (record.go), so all brokers that share or replicate the store agree on it.
//   - A group stores no record, and no copy, that one of its members could not read. Until then, a source serves unmirrored.
//   - A mirror follows only the history that it has a copy of, and no site discards messages to change its role.
//   - A source that may have been replaced while it was down does not serve until it knows (turn.go).
package mirror

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

// Role is a site's part.
type Role string

// The roles. A store that has never met the other site has none.
const (
	Source Role = "source"
	Mirror Role = "mirror"
	// Superseded is a source whose mirror has been promoted.
	Superseded Role = "superseded"
)

// Options describe a site. Addresses are a host and a port.
type Options struct {
	// Bind is where the other site connects, while this broker has the store.
	Bind string
	// OtherSite has the Bind of each broker there.
	OtherSite []string
	// Key is the same at both sites, and hard to guess.
	Key []byte
	// FirstRole is Source or Mirror. It counts only for a store that has no role yet.
	FirstRole Role
	// StartAlone lets a source start without an answer from the other site.
	StartAlone bool
	Logger     *slog.Logger

	// period is the time between points, and bufferBytes limits the changes that wait for the mirror. Tests set them.
	period      time.Duration
	bufferBytes int
}

// Status is what a broker knows of the two sites.
type Status struct {
	// Role is empty unless this broker has the store, and the store has a role.
	Role Role
	// Waiting is empty if the broker serves, or does not have the store.
	Waiting string
	// Connected is set while changes flow between the sites.
	Connected bool
	// CompleteAt is the moment, by the source's clock, up to which a mirror has everything. It is zero without a whole copy.
	CompleteAt time.Time
	// Lag is how long ago that was, whatever the two clocks say. It is nil until this process has stored a point.
	Lag *time.Duration
	// Missing counts the keys that the source had at the last copy, and whose messages it could not give.
	Missing uint64
}

// Site is one broker's part in a pair of sites.
type Site struct {
	source  store.Source
	options Options
	link    *link
	started time.Time
	// term is nil unless this broker has the store.
	term atomic.Pointer[term]
}

// New returns a site that has opened nothing. The caller still closes the source.
func New(source store.Source, options Options) (*Site, error) {
	options.period = cmp.Or(options.period, 100*time.Millisecond)
	options.bufferBytes = cmp.Or(options.bufferBytes, 64<<20)
	link, err := newLink(options.Key, options.OtherSite)
	if err != nil {
		return nil, err
	}
	return &Site{source: source, options: options, link: link, started: time.Now()}, nil
}

// Acquire is as a store.Source's, but also waits until it is this site's turn to serve. A mirror follows meanwhile.
func (s *Site) Acquire(ctx context.Context, stopped func(error)) (store.Store, error) {
	for {
		t := newTerm(s)
		acquired, err := s.source.Acquire(ctx, t.stop)
		if err != nil {
			return nil, err
		}
		err = t.begin(ctx, acquired, stopped)
		if err == nil {
			return t.forBroker(), nil
		}
		closing := t.Close()
		if !errors.Is(err, store.ErrDeposed) {
			return nil, errors.Join(err, closing)
		}
		s.options.Logger.Warn("this broker has lost its site's store, and stands by", "reason", err)
	}
}

// Status can be called at any time.
func (s *Site) Status() Status {
	t := s.term.Load()
	if t == nil {
		return Status{}
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	status := Status{Role: t.record.Role, Waiting: t.waiting, Connected: t.connected}
	if status.Role == Mirror {
		status.CompleteAt, status.Missing = t.record.CompleteAt, t.record.Missing
		if !t.pointAt.IsZero() {
			status.Lag = new(max(time.Since(t.pointAt), 0))
		}
	}
	return status
}

// format is the newest that all of this site's brokers can read.
func (s *Site) format() int { return cmp.Or(s.source.Status().Format, store.NewestFormat) }

// Promotion says what a promoted mirror starts from, as a Status does.
type Promotion struct {
	CompleteAt time.Time
	Missing    uint64
}

// Promote makes a mirror the source, durably, and Acquire then returns. Unless forced, it refuses while the source is heard.
func (s *Site) Promote(ctx context.Context, force bool) (promoted Promotion, err error) {
	const silence = 2 * time.Second
	if status := s.Status(); !force && status.Role == Mirror && status.Connected && (status.Lag == nil || *status.Lag < silence) {
		return promoted, errors.New("the other site still serves, and what it confirms from now on would be lost; stop it first, or force the promotion")
	}
	err = s.order(ctx, func(t *term) (err error) {
		promoted, err = t.promote()
		return err
	})
	return promoted, err
}

// Resume has a source that waits for the other site serve without its answer.
func (s *Site) Resume(ctx context.Context) error { return s.order(ctx, (*term).resume) }

// order is an operator's decision. If it succeeds, the site serves.
type order struct {
	do   func(*term) error
	done chan error
}

func (s *Site) order(ctx context.Context, do func(*term) error) error {
	errNoStore := errors.New("this broker does not have its site's store; ask the one that leads there")
	t := s.term.Load()
	if t == nil {
		return errNoStore
	}
	o := order{do, make(chan error, 1)}
	select {
	case t.orders <- o:
		return <-o.done
	case <-t.serving:
		return errors.New("this site serves already")
	case <-t.ctx.Done():
		return errNoStore
	case <-ctx.Done():
		return ctx.Err()
	}
}

// pause reports whether the time has passed before the context ended.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
