package admin

import "testing"

func BenchmarkTenThousandDestinations(b *testing.B) {
	r := newRig(b)
	r.start()
	r.makeQueues(10_000)
	measure(b, "list", func() { value(r.Destinations(Query{})) })
	measure(b, "sorted page", func() { value(r.Destinations(Query{Sort: "size", Descending: true, Limit: 50})) })
	measure(b, "overview", func() { r.Overview() })
	measure(b, "disk", func() { value(r.Disk()) })
}

// The journal does not sync here; a move adds one sync for each of its steps.
func BenchmarkAMillionMessages(b *testing.B) {
	const messages = 1_000_000
	r := newRig(b)
	r.segmentBytes = 0
	r.start()
	r.connect("app").send(messages, "a", numbered, sized(256))
	here, there := named("a"), named("b")
	page := func(q PageQuery) func() {
		return func() { value(r.Browse(b.Context(), Backlog{Queue: here}, q)) }
	}
	measure(b, "first page", page(PageQuery{}))
	measure(b, "last page", page(PageQuery{Cursor: r.all(queueNamed("a"), PageQuery{Selector: "n = 999900"})[0].Key}))
	measure(b, "search all", func() { r.all(queueNamed("a"), PageQuery{Selector: "n = 0"}) })
	measure(b, "why", func() { value(r.Why(b.Context(), here)) })
	measure(b, "move all", func() {
		same(b, "moved", value(r.Move(b.Context(), Backlog{Queue: here}, everything, there, nil)).Done, messages)
		here, there = there, here
	})
}

func measure(b *testing.B, name string, work func()) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			work()
		}
	})
}
