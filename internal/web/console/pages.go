package console

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
)

func (c *Console) overview(v *view) error {
	overview := v.admin.Overview()
	v.Data["Overview"] = overview
	if !v.Master() {
		return nil
	}
	deepest, err := v.admin.Destinations(admin.Query{Sort: "size", Descending: true, Limit: excerptSize})
	if err != nil {
		return err
	}
	maps.DeleteFunc(overview.Discards, func(_ string, n int64) bool { return n == 0 })
	stuck, err := v.loadStuck()
	if err != nil {
		return err
	}
	v.Data["Destinations"], v.Data["StuckCount"] = deepest, len(stuck)
	v.Data["Stuck"] = explain(v, stuck[:min(len(stuck), explainedStuck)])
	v.Data["BridgesDown"] = nil
	if overview.Partial {
		return nil
	}
	bridges, err := v.admin.Bridges(admin.Query{Lost: true})
	if err != nil {
		return err
	}
	v.Data["BridgesDown"] = slices.DeleteFunc(bridges.Items, admin.Bridge.Up)
	return c.loadCharts(v, destination.Name{}, rateChart, depthChart, memoryChart, diskChart)
}

// explainedStuck is how many of the destinations that are stuck the overview explains.
const explainedStuck = 3

// loadStuck finds the destinations whose messages are not moving, the deepest first, and has their rows marked.
func (v *view) loadStuck() ([]admin.Destination, error) {
	found, err := v.admin.Stuck(v.request.Context(), admin.Query{Sort: "size", Descending: true})
	v.stuck = make(map[destination.Name]bool, found.Total)
	for _, d := range found.Items {
		v.stuck[d.FullName()] = true
	}
	return found.Items, err
}

// explain leaves out a destination that has just been deleted, or started to move.
func explain(v *view, stuck []admin.Destination) (found []admin.Explanation) {
	for _, d := range stuck {
		// Asking has it sampled, so that its own page opens with charts.
		_, _ = v.admin.History(d.FullName(), time.Now())
		if why, err := v.admin.Why(v.request.Context(), d.FullName()); err == nil && why.Stuck {
			found = append(found, why)
		}
	}
	return found
}

func (c *Console) loadCharts(v *view, name destination.Name, kinds ...func() chart) error {
	history, err := v.admin.History(name, time.Time{})
	var charts []chart
	for _, kind := range kinds {
		charts = append(charts, kind().draw(history.Samples))
	}
	v.Data["Charts"], v.Data["Now"] = charts, admin.Sample{}
	if n := len(history.Samples); n > 0 {
		v.Data["Now"] = history.Samples[n-1]
	}
	return err
}

func (c *Console) destinations(v *view) error {
	kind := destination.Parse(v.Get("kind")+"://", 0).Kind
	if _, err := v.loadStuck(); err != nil {
		return err
	}
	fetch := v.admin.Destinations
	if v.Get("unhealthy") != "" {
		fetch = func(q admin.Query) (admin.List[admin.Destination], error) {
			return v.admin.Stuck(v.request.Context(), q)
		}
	}
	return list(v, "Destinations", admin.Query{Kind: kind}, fetch)
}

func (c *Console) loadDestination(v *view) error {
	d, err := v.admin.Destination(v.named("name"))
	v.Data["Destination"] = &d
	return err
}

func (c *Console) destination(v *view) (err error) {
	name := v.named("name")
	v.Title = name.Path
	if err := c.loadDestination(v); err != nil {
		return err
	}
	if v.Data["Why"], err = v.admin.Why(v.request.Context(), name); err != nil {
		return err
	}
	q := admin.Query{Destination: name, Limit: excerptSize}
	if v.Data["Subscriptions"] = nil; name.Kind == destination.Topic {
		if v.Data["Subscriptions"], err = v.admin.Subscriptions(q); err != nil {
			return err
		}
	}
	if err := c.loadClients(v, q); err != nil {
		return err
	}
	return c.loadCharts(v, name, rateChart, depthChart)
}

func (c *Console) loadClients(v *view, q admin.Query) (err error) {
	if v.Data["Consumers"], err = v.admin.Consumers(q); err == nil {
		v.Data["Producers"], err = v.admin.Producers(q)
	}
	return err
}

func (c *Console) connections(v *view) error {
	return list(v, "Connections", admin.Query{}, v.admin.Connections)
}

func (c *Console) connection(v *view) error {
	found, err := v.connection(v.Get("connection"))
	if err != nil {
		return err
	}
	v.Title, v.Data["Connection"] = cmp.Or(found.ClientID, found.ID), found
	return c.loadClients(v, admin.Query{Connection: found.ID, Limit: excerptSize})
}

func (v *view) connection(id string) (admin.Connection, error) {
	found, err := v.admin.Connections(admin.Query{Connection: id, Limit: 1})
	if err != nil {
		return admin.Connection{}, err
	}
	if id == "" || found.Total == 0 {
		return admin.Connection{}, gone("this connection has closed")
	}
	return found.Items[0], nil
}

func (c *Console) consumers(v *view) error {
	return list(v, "Consumers", admin.Query{}, v.admin.Consumers)
}

func (c *Console) producers(v *view) error {
	return list(v, "Producers", admin.Query{}, v.admin.Producers)
}

func (c *Console) subscriptions(v *view) error {
	return list(v, "Subscriptions", admin.Query{}, v.admin.Subscriptions)
}

func (c *Console) transactions(v *view) error {
	return list(v, "Transactions", admin.Query{}, v.admin.Transactions)
}

func (c *Console) shares(v *view) error {
	shares, err := v.admin.Shares()
	v.Data["Shares"] = shares.Items
	return err
}

func (c *Console) disk(v *view) error {
	disk, err := v.admin.Disk()
	var stored, spooled int64
	for _, h := range disk.Holders {
		stored += h.Bytes - h.SpooledBytes
		spooled += h.SpooledBytes
	}
	v.Data["Stored"], v.Data["Spooled"] = stored, spooled
	v.Data["Disk"], v.Data["Holders"] = disk, disk.Holders[:min(len(disk.Holders), pageSize)]
	return err
}

// groupedUnasked is the size up to which the deepest dead-letter queue is read without having been chosen.
const groupedUnasked = 100_000

func (c *Console) deadLetters(v *view) error {
	queues, err := v.admin.Destinations(admin.Query{DeadLetters: true, Sort: "size", Descending: true, Limit: pageSize})
	if err != nil {
		return err
	}
	if v.Get("name") == "" && queues.Total > 0 && queues.Items[0].Size <= groupedUnasked && v.admin.May(admin.Browse, queues.Items[0].FullName()) {
		v.query.Set("name", queues.Items[0].FullName().String())
	}
	if v.Data["Destinations"], v.Data["Letters"] = queues, nil; v.Get("name") != "" {
		v.Data["Letters"], err = v.admin.DeadLetters(v.request.Context(), v.backlog())
	}
	return err
}
