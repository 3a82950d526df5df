package history

import (
	"math"
	"time"

	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/store"
)

// History gives way long before a sender would meet a limit, since a store frees space some time after a removal.
// The figures are in percent of what the store, or a part of it with a limit of its own, can hold.
const (
	// History shrinks so that it and the live messages together stay within sharedPercent.
	sharedPercent = 50
	// Nothing more is kept from shortPercent on.
	shortPercent = 90
	// refusalPause is how long nothing is kept after the store has been full, though no figure had shown that.
	refusalPause = 2 * time.Second
)

// space belongs to the goroutine that trims.
type space struct{ refusedAt time.Time }

// divide returns the bytes that each section may hold, and sets isShort and isNearlyFull.
func (sp *space) divide(h *History, l *layout) map[*section]int64 {
	b := h.broker
	isShort := time.Since(sp.refusedAt) < refusalPause
	whole := measure(h, l, nil)
	if h.wasRefused.Swap(false) && !isShort {
		sp.refusedAt, isShort = time.Now(), true
		whole.fraction = min(whole.fraction, 0.5)
	}
	isNearlyFull := isShort || whole.isNearlyFull
	isShort = isShort || whole.isShort
	allowed, parts := map[*section]int64{}, map[*store.Share]pressure{}
	for _, s := range l.sections {
		fraction := whole.fraction
		for _, k := range s.allKept() {
			if b.Options.ShareOf == nil {
				break
			}
			share := b.Options.ShareOf(k.backlog.ID)
			if share == nil {
				continue
			}
			if _, known := parts[share]; !known {
				parts[share] = measure(h, l, share)
			}
			fraction, isShort = min(fraction, parts[share].fraction), isShort || parts[share].isShort
			isNearlyFull = isNearlyFull || parts[share].isNearlyFull
		}
		allowed[s] = math.MaxInt64
		if fraction < 1 {
			allowed[s] = int64(float64(s.bytes()) * fraction)
		}
	}
	h.isShort.Store(isShort)
	h.isNearlyFull.Store(isNearlyFull)
	return allowed
}

// pressure is what a store, or a part of it, asks of history.
type pressure struct {
	// fraction is how much of its history may stay.
	fraction              float64
	isShort, isNearlyFull bool
}

// measure is for the whole store if share is nil.
func measure(h *History, l *layout, share *store.Share) pressure {
	b := h.broker
	used, limit := b.Log.StoreUsage(), b.Quota.Limits().StoreBytes
	if share != nil {
		used, limit = share.Usage(), share.LimitBytes
	}
	capacity := math.Inf(1)
	for _, p := range l.rules.AllPolicies() {
		if bytes := p.StoreBytes(limit); bytes > 0 {
			capacity = min(capacity, float64(bytes))
		}
	}
	if share == nil && b.Options.FreeBytes != nil {
		if free, err := b.Options.FreeBytes(); err == nil {
			capacity = min(capacity, float64(used+free))
		}
	}
	budget := capacity * sharedPercent / 100
	if float64(used) <= budget {
		return pressure{fraction: 1}
	}
	var history float64
	for _, bl := range b.Log.Backlogs() {
		if share != nil && b.Options.ShareOf(bl.ID) != share {
			continue
		}
		if size, _ := bl.OnDisk(); catalog.IsHistory(bl.Described()) {
			history += float64(size.Bytes)
		} else {
			budget -= float64(size.Bytes)
		}
	}
	isNearlyFull := float64(used) >= capacity*shortPercent/100
	return pressure{max(budget, 0) / max(history, 1), budget <= 0 || isNearlyFull, isNearlyFull}
}
