package core

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/info"
)

func TestTheMemoryBesideTheLimitShrinksWithIt(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		const mebibyte = 1 << 20
		early := r.connect("early")
		for limit, want := range map[int64][]int64{
			0:              {32 * mebibyte, 16 * mebibyte, 16 * mebibyte, 128 * mebibyte, 16 * mebibyte},
			512 * mebibyte: {32 * mebibyte, 16 * mebibyte, 16 * mebibyte, 128 * mebibyte, 16 * mebibyte},
			1 << 50:        {32 * mebibyte, 16 * mebibyte, 16 * mebibyte, 128 * mebibyte, 16 * mebibyte},
			64 * mebibyte:  {4 * mebibyte, 2 * mebibyte, 4 * mebibyte, 16 * mebibyte, 2 * mebibyte},
			1:              {mebibyte, mebibyte, 4 * mebibyte, 8 * mebibyte, mebibyte / 4},
		} {
			r.settings.Limits.MemoryBytes = limit
			r.reload()
			got := []int64{r.Quota.Cached.Limit(), r.Quota.Unwritten.Limit(), early.Blocked.LimitBytes(), r.Quota.Blocked.Limit(), r.Quota.DefaultRecovery.Limit()}
			sameList(t, "allowances", got, want...)
		}
	})
}

func TestASenderIsPausedSoonerUnderASmallMemoryLimit(t *testing.T) {
	scenario(t, func(r *rig) {
		smallQueue(r)
		r.settings.Limits.MemoryBytes = 8 << 20
	}, func(t *testing.T, r *rig) {
		taken, finished := flood(r.connect("ann"), "small")
		got := r.connect("bob").consume("small", 1).drain()
		<-finished
		same(t, "taken before the pause", taken, 1+4)
		sameList(t, "order", got, upTo(24)...)
	})
}

func TestOnlyAClientThatTracksTemporariesHearsOfThemWhileItIsCongested(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		ann, described := r.connect("ann"), info.Consumer{Destination: named("topic://ActiveMQ.Advisory.TempQueue"), Prefetch: 10}
		other := ann.subscribe(described)
		described.TracksTemporaries = true
		tracking := ann.subscribe(described)
		other.congested.Store(true)
		tracking.congested.Store(true)
		must(t, ann.ChangeDestination(&ann.turn, info.Destination{Name: named("temp-queue://" + ann.Info.ID + ":1"), Connection: ann.Info.ID}))
		ann.rest()
		sameList(t, "advisories", []int{len(other.take()), len(tracking.take())}, 0, 1)
	})
}
