package admin

import (
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/inspect"
	"github.com/godwit-mq/godwit/internal/destination"
)

const (
	samplePeriod = 2 * time.Second
	// keptSamples make ten minutes.
	keptSamples = 300
	// A destination is sampled until nobody has asked for its history for watchTime, or maxWatched others have been asked for since.
	watchTime  = 10 * time.Minute
	maxWatched = 64
)

// History is the recent past, oldest first.
type History struct {
	PeriodMillis int64    `json:"periodMillis"`
	Samples      []Sample `json:"samples"`
}

// Sample is one moment. Its rates are in messages a second, since the sample before.
type Sample struct {
	Time        time.Time `json:"time"`
	EnqueueRate float64   `json:"enqueueRate"`
	DequeueRate float64   `json:"dequeueRate"`
	Size        int64     `json:"size"`
	InFlight    int64     `json:"inFlight"`
	Consumers   int64     `json:"consumers"`
	MemoryBytes int64     `json:"memoryBytes"`
	// The rest are 0 in a destination's history.
	StoreBytes  int64 `json:"storeBytes"`
	TempBytes   int64 `json:"tempBytes"`
	Connections int64 `json:"connections"`
}

// History returns up to ten minutes of samples that are later than a time: of a destination, or of the whole broker if
// the name is zero. The broker is always sampled; a destination only from when its history is first asked for.
func (a *Admin) History(name destination.Name, after time.Time) (History, error) {
	needed := on(See, name)
	if name.IsZero() {
		needed = role(Monitor)
	}
	b, err := a.broker("show history", needed)
	if err != nil {
		return History{}, err
	}
	h := &a.history
	h.mu.Lock()
	defer h.mu.Unlock()
	s := &h.whole
	if !name.IsZero() {
		if s, err = h.watch(b, name); err != nil {
			return History{}, classify(err)
		}
	}
	past := History{PeriodMillis: samplePeriod.Milliseconds(), Samples: []Sample{}}
	for _, sample := range s.samples {
		if sample.Time.After(after) {
			past.Samples = append(past.Samples, sample)
		}
	}
	return past, nil
}

// history samples the broker, and the destinations that somebody is looking at.
type history struct {
	mu      sync.Mutex  // guards all that follows
	timer   *time.Timer // nil once stopped
	whole   series
	watched map[destination.Name]*series
}

type series struct {
	samples []Sample
	// last has the counts at lastAt, from which the next rates follow.
	last            inspect.Figures
	lastAt, askedAt time.Time
}

// start also has sampleMore called for each sample.
func (h *history) start(current func() *core.Core, sampleMore func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.watched, h.whole.lastAt = map[destination.Name]*series{}, time.Now()
	h.timer = time.AfterFunc(samplePeriod, func() {
		sampleMore()
		b := current()
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.timer != nil {
			h.sample(b)
			h.timer.Reset(samplePeriod)
		}
	})
}

func (h *history) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.timer != nil {
		h.timer.Stop()
		h.timer = nil
	}
}

func (h *history) sample(b *core.Core) {
	if b == nil {
		h.whole = series{lastAt: time.Now()}
		clear(h.watched)
		return
	}
	s := b.Inspect.Summary()
	h.whole.add(s.Figures, Sample{MemoryBytes: s.Memory.Bytes, StoreBytes: s.Store.Bytes, TempBytes: s.Temp.Bytes, Connections: s.Connections})
	for name, watched := range h.watched {
		if state, err := b.Inspect.Destination(name); err != nil || time.Since(watched.askedAt) > watchTime {
			delete(h.watched, name)
		} else {
			watched.add(state.Figures, Sample{MemoryBytes: state.Memory.Bytes})
		}
	}
}

func (h *history) watch(b *core.Core, name destination.Name) (*series, error) {
	state, err := b.Inspect.Destination(name)
	if err != nil {
		return nil, err
	}
	s := h.watched[state.Name]
	if s == nil {
		if len(h.watched) >= maxWatched {
			h.forgetStalest()
		}
		s = &series{last: state.Figures, lastAt: time.Now()}
		h.watched[state.Name] = s
	}
	s.askedAt = time.Now()
	return s, nil
}

func (h *history) forgetStalest() {
	var stalest destination.Name
	for name, s := range h.watched {
		if stalest.IsZero() || s.askedAt.Before(h.watched[stalest].askedAt) {
			stalest = name
		}
	}
	delete(h.watched, stalest)
}

// add completes a sample and keeps it. Counts that have been reset give a rate of 0.
func (s *series) add(f inspect.Figures, sample Sample) {
	now := time.Now()
	seconds := max(now.Sub(s.lastAt), time.Millisecond).Seconds()
	sample.Time, sample.Size, sample.InFlight, sample.Consumers = timeOf(now.UnixMilli()), f.Size, f.InFlight, f.Consumers
	sample.EnqueueRate = float64(max(f.Enqueued-s.last.Enqueued, 0)) / seconds
	sample.DequeueRate = float64(max(f.Dequeued-s.last.Dequeued, 0)) / seconds
	s.last, s.lastAt = f, now
	s.samples = append(s.samples[max(len(s.samples)+1-keptSamples, 0):], sample)
}
