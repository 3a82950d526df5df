package mirror

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// pointsPerCall says how often a site calls the other: once for so many periods.
	pointsPerCall = 5
	// renewPeriod is how often a record is stored though only a time in it has changed.
	renewPeriod = 5 * time.Second
	// maxTakeover is the longest break that still counts as a change of master within a site.
	maxTakeover = time.Minute
)

var errSuperseded = fmt.Errorf("%w: the other site has been promoted", store.ErrDeposed)

// awaitTurn returns nil when the site is to serve, by what the other has said or by an operator's order.
func (t *term) awaitTurn(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { t.cancel(ctx.Err()) })()
	for {
		waiting, cancel := context.WithCancel(t.ctx)
		done := make(chan error, 1)
		go func() { done <- t.standBy(waiting) }()
		select {
		case err := <-done:
			cancel()
			return err
		case o := <-t.orders:
			cancel()
			<-done //nolint:errcheck // The order's own writes show whether the store still works.
			err := o.do(t)
			o.done <- err
			if err == nil {
				return nil
			}
		}
	}
}

func (t *term) standBy(ctx context.Context) error {
	if t.isTakingOver() {
		return nil
	}
	// A store that is in use, and is too old for a record, has never had a mirror that could have replaced it.
	if t.own().Role == "" && !t.isNew() && t.site.format() < storeFormat {
		return t.resume()
	}
	for {
		waiting, err := t.consult(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil || waiting == "" {
			return err
		}
		t.setWaiting(waiting)
		if !pause(ctx, pointsPerCall*t.site.options.period) {
			return context.Cause(ctx)
		}
	}
}

// isTakingOver reports whether the site has just served while this process was running. The site has then not been
// down, so a change of its master does not wait for the other site.
func (t *term) isTakingOver() bool {
	own := t.own()
	return own.Role == Source && own.ServedAt.After(t.site.started) && time.Since(own.ServedAt) < maxTakeover
}

// consult calls the other site, and acts on its answer. It returns what this site waits for, or nothing if it is to serve.
func (t *term) consult(ctx context.Context) (waiting string, _ error) {
	own := t.own()
	if own.Role == Superseded {
		return "an operator to move its store away, since the other site has been promoted; it then becomes the mirror", nil
	}
	if own.Role == Mirror {
		return t.followSource(ctx)
	}
	other, err := t.ask(ctx)
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil && t.site.options.StartAlone:
		t.site.options.Logger.Warn("serving without knowing whether the other site has been promoted", "setting", "startAlone", "error", err)
		return "", t.resume()
	case err != nil:
		return fmt.Sprintf("the other site to say that it has not been promoted, or for godwit mirror resume (%v)", err), nil
	case other.supersedes(own.lineage):
		own.Role = Superseded
		if err := t.save(own, new(store.Batch)); err != nil {
			return "", err
		}
		return t.consult(ctx)
	case other.Role == Mirror && other.lineage == own.lineage && other.LastSequence > t.found.LastSequence:
		return "an operator, since the mirror has later messages than this store: promote the mirror, or give them up with godwit mirror resume", nil
	case other.Role == Mirror && (other.History == "" || other.lineage == own.lineage):
		return "", t.resume()
	case other.History == "" && own.Role == Source:
		return "", nil // The other has lost its store, and is about to become the mirror.
	case other.History != "" && own.Role == "" && t.isNew():
		t.mutex.Lock()
		t.record.Role = Mirror
		t.mutex.Unlock()
		return t.consult(ctx)
	case other.History == "":
		return "one of the sites to be given the role of the mirror", nil
	case own.supersedes(other.lineage):
		return "", nil
	}
	return "an operator, since the other site's store has another history than this one's: move one of them away", nil
}

// ask returns the other site's greeting.
func (t *term) ask(ctx context.Context) (greeting, error) {
	c, err := t.site.link.call(ctx, t.greeting())
	if err != nil {
		return greeting{}, err
	}
	c.close()
	return c.other, nil
}

func (t *term) greeting() greeting {
	format := store.NewestFormat
	if t.own().Role == Mirror {
		format = t.site.format()
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return greeting{
		Role: t.record.Role, lineage: t.record.lineage, Serving: t.stopped != nil, Upgrading: t.upgrading,
		Format: format, LastSequence: t.record.LastSequence,
	}
}

func (t *term) setWaiting(waiting string) {
	t.mutex.Lock()
	changed := waiting != t.waiting
	t.waiting = waiting
	t.mutex.Unlock()
	if changed {
		t.site.options.Logger.Warn("this site does not serve", "waitingFor", waiting)
	}
}

// resume makes sure that a source's store has a history.
func (t *term) resume() error {
	switch t.own().Role {
	case Source:
		return nil
	case Mirror:
		return errors.New("this site is the mirror, which serves only once it is promoted")
	case Superseded:
		return errors.New("the other site has been promoted, so this one cannot serve; move its store away, and it becomes the mirror")
	}
	contents, err := t.snapshot()
	if err != nil {
		return err
	}
	first := record{Role: Source, lineage: lineage{History: rand.Text(), Epoch: 1, Backlog: contents.LastBacklog + 1}}
	if t.site.format() >= storeFormat {
		return t.save(first, new(store.Batch))
	}
	t.site.options.Logger.Warn("this site is not mirrored until all of its replicas run a release that has mirrors")
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.record, t.upgrading = first, true
	return nil
}

// promote takes out all that came after the last point, and begins the next epoch.
func (t *term) promote() (Promotion, error) {
	own := t.own()
	switch {
	case own.Role != Mirror:
		return Promotion{}, errors.New("this site is not the mirror")
	case own.CompleteAt.IsZero():
		return Promotion{}, errors.New("this mirror has not finished its first copy, so it has nothing whole to serve")
	}
	if err := t.finishRemoving(); err != nil {
		return Promotion{}, err
	}
	contents, err := t.snapshot()
	if err != nil {
		return Promotion{}, err
	}
	batch, later := new(store.Batch), map[store.BacklogID]bitmap{}
	for id, backlog := range contents.Backlogs {
		if own.Staged.Keys != nil && own.Staged.Contains(uint64(id)) {
			batch.Drops = append(batch.Drops, id)
			continue
		}
		removeUpTo(backlog.Keys, own.LastSequence)
		if !backlog.Keys.IsEmpty() {
			later[id] = bitmap{backlog.Keys}
		}
	}
	next := record{Role: Source, lineage: own.lineage, ServedAt: time.Now()}
	next.Epoch++
	if err := t.saveRemoving(next, batch, later); err != nil {
		return Promotion{}, err
	}
	t.site.options.Logger.Warn("this site has been promoted", "completeAt", own.CompleteAt, "missing", own.Missing)
	return Promotion{CompleteAt: own.CompleteAt, Missing: own.Missing}, nil
}

// removeUpTo leaves only the keys of messages after a sequence number.
func removeUpTo(keys *store.Keys, sequence uint64) {
	for rank := range uint8(store.MaxRank + 1) {
		keys.RemoveRange(store.KeyOf(rank, 0), store.KeyOf(rank, sequence)+1)
	}
}

// watchOtherSite stops the broker once the other site says that it has been promoted.
func (t *term) watchOtherSite() {
	warned := false
	for {
		other, err := t.ask(t.ctx)
		switch own := t.own(); {
		case err != nil:
		case other.supersedes(own.lineage):
			t.mutex.Lock()
			t.record.Role = Superseded
			t.mutex.Unlock()
			t.stopBroker(errSuperseded)
			return
		case other.Serving && other.History != own.History && !warned:
			warned = true
			t.site.options.Logger.Error("both sites serve, each with a history of its own; stop one, and move its store away")
		}
		if !pause(t.ctx, pointsPerCall*t.site.options.period) {
			return
		}
	}
}

// renewRecord alone stores the record while the site serves: now and then for isTakingOver, and as the term ends.
func (t *term) renewRecord() {
	for t.site.format() < storeFormat {
		if !pause(t.ctx, pointsPerCall*t.site.options.period) {
			return
		}
	}
	for more := true; ; more = pause(t.ctx, renewPeriod) {
		own := t.own()
		own.ServedAt = time.Now()
		// A store that fails says so itself.
		if t.write(&store.Batch{Defines: []store.Definition{own.definition()}}, nil) == nil {
			t.mutex.Lock()
			t.upgrading = false
			t.mutex.Unlock()
		}
		if !more {
			return
		}
	}
}
